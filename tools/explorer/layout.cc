// Where the boxes and arrows of a graph go, as Graphviz's dot lays them out.
#include <nlohmann/json.hpp>

#include "support/error.h"
#include "support/files.h"
#include "support/numbers.h"
#include "support/process.h"
#include "support/text.h"
#include "tools/explorer/pages.h"

namespace tuneyard::explorer {
namespace {

constexpr double kLayoutSeconds = 60;
constexpr double kPointsPerInch = 72;
constexpr int kLargestBox = 2000;
constexpr int kDeepestFrame = 64;
/// Beyond this many boxes, dot is told to settle for less.
constexpr int kManyBoxes = 400;

int within(const Json& number, int least, int end) {
  if (!number.is_number_integer() || number < least || number >= end)
    throw InputError("a layout wants a whole number from {} to {} there", least, end - 1);
  return number.get<int>();
}

struct Frame {
  std::string boxes;
  std::vector<int> children;
  int depth = 0;
};

/// The first of `frames` is the graph itself.
void write_frame(const std::vector<Frame>& frames, int index, std::string& text) {
  text += frames[index].boxes;
  for (const int child : frames[index].children) {
    // The label only keeps room for the one that the page draws.
    text += fmt::format(
        "subgraph cluster{} {{ margin=10 label=<<table border=\"0\"><tr>"
        "<td width=\"60\" height=\"10\"></td></tr></table>>\n",
        child - 1);
    write_frame(frames, child, text);
    text += "}\n";
  }
}

std::string dot_source(const Json& sketch) {
  std::vector<Frame> frames(1);
  for (const Json& each : sketch.at("frames")) {
    Frame& parent = frames[within(each, -1, count_of(frames) - 1) + 1];
    if (parent.depth == kDeepestFrame) throw InputError("the modules are nested too deeply");
    parent.children.push_back(count_of(frames));
    frames.push_back({.depth = parent.depth + 1});
  }
  int boxes = 0;
  for (const Json& box : sketch.at("boxes")) {
    frames[within(box.at(2), -1, count_of(frames) - 1) + 1].boxes +=
        fmt::format("n{} [width={:.3f} height={:.3f}]\n", boxes++,
                    within(box.at(0), 1, kLargestBox) / kPointsPerInch,
                    within(box.at(1), 1, kLargestBox) / kPointsPerInch);
  }
  std::string text = fmt::format(
      "digraph {{ ranksep=0.36 nodesep=0.4 newrank=true {}\n"
      "node [shape=box fixedsize=true label=\"\"] edge [arrowsize=0.6]\n",
      boxes > kManyBoxes ? "nslimit=2 nslimit1=2 mclimit=0.2 splines=polyline" : "");
  write_frame(frames, 0, text);
  for (const Json& edge : sketch.at("edges"))
    text += fmt::format("n{} -> n{}\n", within(edge.at(0), 0, boxes), within(edge.at(1), 0, boxes));
  return text + "}\n";
}

}  // namespace

std::string lay_out(const Json& sketch, const std::stop_token& stop) {
  const TemporaryFolder folder;
  const Path source = folder.path() / "graph.dot";
  const Path product = folder.path() / "graph.json";
  replace_file(source, {dot_source(sketch)});
  CommandResult result;
  try {
    result = run_command({{"dot", "-Tjson0", "-o", product, source}}, kLayoutSeconds, stop);
  } catch (const Error& error) {
    throw Error("the graph is drawn with Graphviz; install it, as with 'apt install graphviz' ({})",
                error.what());
  }
  if (!result.status) {
    throw Error("Graphviz did not finish within {}; collapse some modules",
                format_seconds(kLayoutSeconds));
  }
  // It ends with 1 after mere complaints, such as an arrow that it had to draw straight.
  const std::optional<std::string> placed = try_read_file(product);
  if (result.status->signal != 0 || !placed || placed->empty()) {
    throw Error("Graphviz could not lay this out; collapse some modules ({})",
                result.output.empty() ? result.status->describe() : trim(result.output));
  }
  return *placed;
}

}  // namespace tuneyard::explorer
