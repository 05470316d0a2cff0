// The commands that are about single winners: cache list, show and pin.
#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>

#include "runtime/client/cache_transfer.h"
#include "runtime/report/wording.h"
#include "support/text.h"
#include "tools/cli/answers.h"
#include "tools/cli/arguments.h"
#include "tools/cli/cache.h"
#include "tools/cli/option_choice.h"
#include "tools/cli/output.h"

namespace tuneyard::cli {
namespace {

std::string time_of(const WinnerRecord& record) {
  return record.is_external() ? "unknown" : format_seconds(record.winner.seconds);
}

/// In the order of their titles.
class ChosenWinners {
 public:
  ChosenWinners(const CacheAccess& cache, const SelectionArguments& arguments) {
    const WinnerFilter selects = selection_of(arguments);
    cache.reader().visit_winners("", [&](const WinnerRecord& record) {
      if (selects && !selects(record)) return;
      records_.put(record.title + '\0' + record.key.id(), encode(record));
      is_empty_ = false;
    });
  }

  bool empty() const { return is_empty_; }
  void visit(const std::function<void(WinnerRecord)>& visit) const {
    records_.visit(
        [&](std::string_view /*key*/, std::string_view bytes) { visit(decode_winner(bytes)); });
  }

 private:
  SpillMap records_;
  bool is_empty_ = true;
};

void print_winners_document(const ChosenWinners& winners,
                            const std::function<Json(const WinnerRecord&)>& describe) {
  JsonWriter json(write_bytes);
  json.list("winners");
  winners.visit([&](const WinnerRecord& record) { json.item(describe(record)); });
  json.finish();
}

std::string marks_of(const WinnerRecord& record) {
  std::vector<std::string> marks;
  if (record.pinned) marks.emplace_back("pinned");
  if (record.winner.provisional) marks.emplace_back("provisional");
  if (!record.winner.is_complete())
    marks.emplace_back(record.withdrawn ? "withdrawn" : "unconfirmed");
  if (record.key.timing == Timing::Cold) marks.emplace_back("cold");
  return join(marks);
}

Json document_for(const WinnerRecord& record) {
  return {{"id", short_id(record)},
          {"workload", record.title},
          {"hardware", record.key.hardware.describe()},
          {"compiler", record.key.compiler},
          {"timing", name_of(record.key.timing)},
          {"options", report::choices_of(record.winner)},
          {"time_us", record.winner.seconds * 1e6},
          {"baseline_time_us", or_null(record.baseline.seconds * 1e6)},
          {"confirmed", record.winner.confirmed},
          {"provisional", record.winner.provisional},
          {"owner", record.owner.empty() ? Json() : Json(record.owner)},
          {"pinned", record.pinned},
          {"withdrawn", record.withdrawn},
          {"tuned", format_date(record.unix_milliseconds)}};
}

/// With the details that only `show` has.
Json show(const CacheReader& reader, const WinnerRecord& record, bool prints) {
  std::map<std::string, int64_t> results;
  reader.visit_trials(record.key, [&](const TrialRecord& trial) {
    const Failure failure = trial.measurement.failure;
    if (!trial.confirmation)
      ++results[failure == Failure::None ? "timed" : std::string(name_of(failure))];
  });
  Json document = document_for(record);
  document["trial_counts"] = results;
  document["record"] = to_json(record);
  if (!prints) return document;
  const Key& key = record.key;
  say(fmt::format("{} on {}", record.title, key.hardware.describe()));
  row("id", short_id(record) + (marks_of(record).empty() ? "" : ", " + marks_of(record)));
  if (!record.owner.empty()) row("owner", record.owner);
  row("time", time_of(record));
  if (record.baseline.seconds > 0) row("baseline", format_seconds(record.baseline.seconds));
  row("tuned", fmt::format("{}, with {} and code generator {}",
                           format_date(record.unix_milliseconds), key.compiler, key.generator));
  if (record.audited_milliseconds > 0) row("swept", format_date(record.audited_milliseconds));
  row("inputs", fmt::format("{}; {}", key.signature.types, key.signature.shapes));
  const auto fields = key.hardware.fields();
  print_options("class", {fields.begin(), fields.end()});
  std::vector<std::string> counts;
  counts.reserve(results.size());
  for (const auto& [name, count] : results) counts.push_back(fmt::format("{} {}", count, name));
  row("trials", counts.empty() ? "none are stored" : join(counts));
  print_options("options", record.winner.options);
  print_plan(record.winner, nullptr);
  return document;
}

/// Of several versions of one winner, that which is served.
std::vector<WinnerRecord> one_for_each_case(const ChosenWinners& winners) {
  std::vector<WinnerRecord> records;
  winners.visit([&](WinnerRecord record) { records.push_back(std::move(record)); });
  std::ranges::stable_sort(records, std::greater<>(), [](const WinnerRecord& each) {
    return std::tuple(each.pinned, each.winner.is_complete(), each.unix_milliseconds);
  });
  std::set<std::string> seen;
  std::erase_if(records, [&](const WinnerRecord& each) {
    return each.withdrawn || !seen.insert(each.key.prefix()).second;
  });
  return records;
}

void print_winners_table(const ChosenWinners& winners) {
  print_table([&](const RowVisitor& visit) {
    visit({"ID", "WORKLOAD", "TIME", "HARDWARE", "COMPILER", "TUNED", "NOTE"});
    winners.visit([&](const WinnerRecord& record) {
      visit({short_id(record), record.title, time_of(record), record.key.hardware.describe(),
             record.key.compiler, format_date(record.unix_milliseconds), marks_of(record)});
    });
  });
}

struct ListArguments : CommonArguments {
  SelectionArguments selection = add_selection(parser);
};

Exit cache_list(const ListArguments& arguments) {
  const ChosenWinners winners({client_settings(arguments), false}, arguments.selection);
  if (arguments.json) {
    print_winners_document(winners, [](const WinnerRecord& each) { return document_for(each); });
  } else if (winners.empty()) {
    tell("there are no such winners");
  } else {
    print_winners_table(winners);
  }
  return Exit::Done;
}

struct ShowArguments : CommonArguments {
  SelectionArguments selection = add_selection(parser, {.required = true});
};

Exit cache_show(const ShowArguments& arguments) {
  const CacheAccess cache(client_settings(arguments), true);
  const ChosenWinners winners(cache, arguments.selection);
  if (winners.empty()) return nothing_matches(arguments);
  const auto show_one = [&](const WinnerRecord& record) {
    return show(cache.reader(), record, !arguments.json);
  };
  arguments.json ? print_winners_document(winners, show_one) : winners.visit(show_one);
  return Exit::Done;
}

struct PinArguments : CommonArguments {
  SelectionArguments selection = add_selection(parser, {.required = true});
  OptionalText options = parser.optional_text(
      "--options", "O", "Check, time and pin these instead: a JSON file or a JSON object");
  Flag unpin = parser.flag("--unpin", "Take the pin off", /*excludes=*/"--options");
};

Exit cache_pin(const PinArguments& arguments) {
  const auto& [workload, device, timing] = arguments.selection;
  if (arguments.options) {
    workload.refuse_model("--options", "tune it, and pin the plan that wins");
    JobRequest request = query_for(workload.read(), device, timing);
    request.mode = JobRequest::Mode::Pin;
    request.options = given_options(*arguments.options);
    return exit_for(run_and_print(arguments, request));
  }
  if (workload.file.empty()) throw InputError("name the winner to pin");
  CacheAccess cache(client_settings(arguments), false);
  std::vector<WinnerRecord> records = one_for_each_case({cache, arguments.selection});
  if (records.empty()) return nothing_matches(arguments);
  message::Amend amend;
  for (const WinnerRecord& record : records)
    (arguments.unpin ? amend.unpinned : amend.pinned).push_back(record.key.id());
  cache.amend(amend);
  Json listed = Json::array();
  for (WinnerRecord& record : records) {
    record.pinned = !arguments.unpin;
    listed.push_back(document_for(record));
    if (arguments.json) continue;
    say(fmt::format("{} {}: {} on {}", record.pinned ? "pinned" : "unpinned", short_id(record),
                    record.title, record.key.hardware.describe()));
  }
  if (arguments.json) print_document({{"winners", listed}});
  return Exit::Done;
}

}  // namespace

void add_cache_winners(const Parser& parser) {
  parser.command("list", cache_list, "List winners",
                 "tuneyard cache list\ntuneyard cache list matmul --device h100");
  parser.command("show", cache_show, "Show all that is stored of a winner",
                 "tuneyard cache show 3fa85f6457b1\n"
                 "tuneyard cache show examples/matmul.tc --size M=256,K=256,N=256");
  parser.command("pin", cache_pin, "Keep a winner, whatever searches and upgrades come",
                 "tuneyard cache pin 3fa85f6457b1\n"
                 "tuneyard cache pin examples/matmul.tc --size M=64,K=64,N=64 --options mine.json");
}

}  // namespace tuneyard::cli
