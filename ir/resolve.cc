#include "ir/resolve.h"

#include <algorithm>
#include <map>

#include "ir/functions.h"
#include "ir/limits.h"
#include "support/text.h"

namespace tuneyard {
namespace {

using syntax::Node;
using syntax::NodePtr;

class Resolver {
 public:
  explicit Resolver(const Source& source) : source_(source) {}

  ResolvedDef run(const syntax::Def& def) {
    def_ = {def.name.text, {}, count_of(def.inputs), count_of(def.outputs), {}};
    for (const syntax::Parameter& input : def.inputs) declare_input(input);
    for (const syntax::Parameter& output : def.outputs) declare(output);
    for (const syntax::Bound& bound : def.bounds) add_bound(bound);
    for (const syntax::Statement& each : def.statements) def_.statements.push_back(statement(each));
    for (const syntax::Parameter& output : def.outputs) {
      if (!ranks_.contains(tensors_.at(output.name.text))) {
        source_.fail(output.name.span, "no statement writes the output '{}'", output.name.text);
      }
    }
    return std::move(def_);
  }

 private:
  int declare(const syntax::Parameter& parameter) {
    const syntax::Name& name = parameter.name;
    if (sizes_.contains(name.text)) source_.fail(name.span, "'{}' is already a size", name.text);
    if (!tensors_.emplace(name.text, count_of(def_.tensors)).second) {
      source_.fail(name.span, "there is already a parameter called '{}'", name.text);
    }
    def_.tensors.push_back(parameter);
    return count_of(def_.tensors) - 1;
  }

  void declare_input(const syntax::Parameter& input) {
    if (!input.type) {
      source_.fail(input.name.span, "the input '{0}' needs a type, as in float(N) {0}",
                   input.name.text);
    }
    const int id = declare(input);
    ranks_[id] = count_of(input.dimensions);
    for (int position = 0; position < ranks_[id]; ++position) {
      const syntax::Name& name = input.dimensions[position].name;
      if (tensors_.contains(name.text))
        source_.fail(name.span, "'{}' is already a parameter", name.text);
      sizes_.emplace(name.text, std::pair(id, position));
    }
  }

  void add_bound(const syntax::Bound& bound) {
    const syntax::Name& name = bound.name;
    const auto size = sizes_.find(name.text);
    if (size == sizes_.end()) {
      source_.fail(name.span, "'{}' is not a size of an input, so it cannot have bounds{}",
                   name.text, suggest(name.text, known_names()));
    }
    const auto place_of = [](const BoundedSize& each) { return std::pair(each.input, each.axis); };
    const auto later = std::ranges::lower_bound(def_.bounds, size->second, {}, place_of);
    if (later != def_.bounds.end() && place_of(*later) == size->second)
      source_.fail(name.span, "'{}' already has bounds", name.text);
    def_.bounds.insert(later, {bound, size->second.first, size->second.second});
  }

  ResolvedStatement statement(const syntax::Statement& written) {
    current_ = {.rank = count_of(written.indices),
                .span = written.target.span,
                .assignment = written.assignment};
    current_.tensor = target(written.target);
    bound_.clear();
    for (const syntax::Name& name : written.indices) {
      if (find_index(name.text) >= 0)
        source_.fail(name.span, "'{}' appears twice on the left", name.text);
      add_index(name);
    }
    bind_names(written.clauses);
    current_.value = expression(written.value);
    for (const syntax::Clause& clause : written.clauses) {
      if (clause.kind == syntax::Clause::Kind::Exists)
        current_.exists.push_back(expression(clause.first));
      if (clause.kind == syntax::Clause::Kind::Range) add_range(clause);
    }
    if (!written.assignment.reduction && count_of(current_.indices) > current_.rank) {
      const syntax::Name& name = current_.indices[current_.rank].name;
      source_.fail(name.span,
                   "'{}' is not on the left, so it is reduced, which '=' cannot do; use "
                   "+=!, *=!, min=! or max=!{}",
                   name.text, suggest(name.text, known_names()));
    }
    check_unused_bindings();
    current_.first_write = ranks_.emplace(current_.tensor, current_.rank).second;
    return std::move(current_);
  }

  int target(const syntax::Name& name) {
    const auto found = tensors_.find(name.text);
    const int id = found != tensors_.end() ? found->second : declare({.name = name});
    if (id < def_.input_count)
      source_.fail(name.span, "'{}' is an input, and inputs are read-only", name.text);
    const syntax::Parameter& declared = def_.tensors[id];
    if (ranks_.contains(id)) {
      check_rank(name.text, name.span, ranks_[id], current_.rank);
    } else if (declared.type) {
      check_rank(name.text, name.span, count_of(declared.dimensions), current_.rank);
    }
    return id;
  }

  void check_rank(const std::string& name, Span span, int rank, int subscripts) const {
    if (rank == subscripts) return;
    source_.fail(span, "'{}' has rank {}, but is given {} subscript{}", name, rank, subscripts,
                 subscripts == 1 ? "" : "s");
  }

  int find_index(const std::string& name) const {
    for (int id = 0; id < count_of(current_.indices); ++id) {
      if (current_.indices[id].name.text == name) return id;
    }
    return -1;
  }

  int add_index(const syntax::Name& name) {
    if (count_of(current_.indices) == kMaxIndices) {
      source_.fail(name.span, "more than the limit of {} indices in a statement", kMaxIndices);
    }
    current_.indices.push_back({.name = name});
    return count_of(current_.indices) - 1;
  }

  void add_range(const syntax::Clause& clause) {
    const syntax::Name& name = clause.name;
    int id = find_index(name.text);
    if (id < 0 && (tensors_.contains(name.text) || sizes_.contains(name.text) ||
                   bound_.contains(name.text))) {
      source_.fail(name.span, "'{}' is not an index, so it cannot have a range", name.text);
    }
    if (id < 0) id = add_index(name);
    if (current_.indices[id].begin) source_.fail(name.span, "'{}' already has a range", name.text);
    const int known = count_of(current_.indices);
    NodePtr begin = expression(clause.first);
    NodePtr end = expression(clause.second);
    if (count_of(current_.indices) > known) {
      const syntax::Name& stray = current_.indices[known].name;
      source_.fail(stray.span, "'{}' is neither a size nor an integer scalar{}", stray.text,
                   suggest(stray.text, known_names()));
    }
    current_.indices[id].begin = std::move(begin);
    current_.indices[id].end = std::move(end);
  }

  void bind_names(const std::vector<syntax::Clause>& clauses) {
    for (const syntax::Clause& clause : clauses) {
      if (clause.kind != syntax::Clause::Kind::Let) continue;
      const std::string& name = clause.name.text;
      if (find_index(name) >= 0 || !bound_.emplace(name, Binding{clause.first}).second) {
        source_.fail(clause.name.span, "'{}' already has a meaning in this statement", name);
      }
    }
  }

  // A name that is never used adds no index, but a mistake in it is still a mistake.
  void check_unused_bindings() {
    const size_t used = current_.indices.size();
    for (auto& [name, binding] : bound_) expand(binding);
    current_.indices.resize(used);
  }

  struct Binding {
    NodePtr written;
    NodePtr resolved;
    bool open = false;
  };

  // Expanding at first use numbers the indices as if the expression stood in that place.
  NodePtr expand(Binding& binding) {
    if (!binding.resolved) {
      binding.open = true;
      binding.resolved = expression(binding.written);
      binding.open = false;
    }
    return binding.resolved;
  }

  NodePtr expression(const NodePtr& written) {
    if (++nesting_ > 2 * kMaxNesting) {
      source_.fail(written->span, "the expression is nested deeper than the limit of {}",
                   kMaxNesting);
    }
    NodePtr result = resolve_node(*written);
    --nesting_;
    return result;
  }

  NodePtr resolve_node(Node node) {
    const bool bare = node.kind == Node::Kind::Name;
    if (const auto found = bound_.find(node.name); bare && found != bound_.end()) {
      if (!found->second.open) return expand(found->second);
      if (!tensors_.contains(node.name) && !sizes_.contains(node.name)) {
        source_.fail(node.span, "'{}' is defined in terms of itself", node.name);
      }
    }
    for (NodePtr& arg : node.args) arg = expression(arg);
    if (bare) {
      resolve_name(node);
    } else if (node.kind == Node::Kind::Apply) {
      resolve_application(node);
    }
    return syntax::make_node(std::move(node), source_);
  }

  static void become(Node& node, Op op, int id = 0) {
    node.kind = Node::Kind::Operation;
    node.op = op;
    node.id = id;
  }

  void resolve_name(Node& node) {
    if (const int id = find_index(node.name); id >= 0) {
      become(node, Op::Index, id);
    } else if (tensors_.contains(node.name)) {
      resolve_read(node);
    } else if (const auto size = sizes_.find(node.name); size != sizes_.end()) {
      node.kind = Node::Kind::Size;
      node.id = size->second.first;
      node.integer = size->second.second;
    } else {
      become(node, Op::Index, add_index({node.name, node.span}));
    }
  }

  void resolve_read(Node& node) const {
    const int id = tensors_.at(node.name);
    if (!ranks_.contains(id)) {
      source_.fail(node.span, "'{}' cannot be read before its first statement has ended",
                   node.name);
    }
    check_rank(node.name, node.span, ranks_.at(id), count_of(node.args));
    become(node, Op::Read, id);
  }

  void resolve_application(Node& node) const {
    const std::string& name = node.name;
    if (tensors_.contains(name)) {
      resolve_read(node);
      return;
    }
    if (find_index(name) >= 0 || sizes_.contains(name) || bound_.contains(name)) {
      source_.fail(node.span, "'{}' is a number here, so it takes no arguments", name);
    }
    int arity = 1;
    if (const auto type = scalar_type_named(name)) {
      become(node, Op::Cast, static_cast<int>(*type));
    } else if (name == "min" || name == "max") {
      become(node, name == "min" ? Op::Min : Op::Max);
      arity = 2;
    } else if (const auto function = function_named(name)) {
      become(node, Op::Call, *function);
      arity = functions()[*function].arity;
    } else {
      std::vector<std::string> names = known_names();
      for (const Function& each : functions()) names.emplace_back(each.name);
      source_.fail(node.span, "'{}' is neither a function nor a tensor that has been written{}",
                   name, suggest(name, names));
    }
    if (count_of(node.args) != arity) {
      source_.fail(node.span, "'{}' takes {} argument{}, not {}", name, arity,
                   arity == 1 ? "" : "s", node.args.size());
    }
  }

  std::vector<std::string> known_names() const {
    std::vector<std::string> names;
    names.reserve(tensors_.size() + sizes_.size());
    for (const auto& [name, id] : tensors_) names.push_back(name);
    for (const auto& [name, place] : sizes_) names.push_back(name);
    return names;
  }

  const Source& source_;
  ResolvedDef def_;
  std::map<std::string, int> tensors_;
  std::map<int, int> ranks_;                          // Of the tensors that can be read by now.
  std::map<std::string, std::pair<int, int>> sizes_;  // The input and dimension that first has it.
  ResolvedStatement current_;
  std::map<std::string, Binding> bound_;
  int nesting_ = 0;
};

}  // namespace

ResolvedDef resolve(const syntax::Def& def, const Source& source) {
  return Resolver(source).run(def);
}

}  // namespace tuneyard
