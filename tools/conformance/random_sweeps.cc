#include <fmt/format.h>

#include "support/random.h"
#include "support/text.h"
#include "tools/conformance/workloads.h"

namespace tuneyard::conformance {
namespace {

class SweepWriter {
 public:
  explicit SweepWriter(uint64_t seed)
      : random_(seed),
        type_(pick({"float", "float", "float16", "float16", "bfloat16", "double"})) {}

  Workload write() {
    const size_t kind = random_.below(10);
    const std::string text = kind < 6 ? attention() : kind < 8 ? softmax() : variance();
    workload_.source = {"random.tc", replace_all(text, "$T", type_)};
    return workload_;
  }

 private:
  std::string pick(const std::vector<std::string>& words) { return random_.pick(words); }
  void size(const char* name, const Shape& choices) {
    workload_.sizes[name] = random_.pick(choices);
  }

  std::string attention() {
    size("G", {1, 2});
    size("R", {1, 1, 2, 3});
    size("T", {1, 1, 5, 16, 33, 48, 70});
    size("S", {17, 32, 40, 64, 81, 130});
    size("D", {3, 8, 16, 20, 32});
    size("E", {1, 5, 16, 24});
    const std::string key = pick({"K(g,s,d)", "K(g,s,d)", "K(g/2,s,d)", "$T(K(g,s,d) * 0.5)"});
    const std::string score = pick({"Dot(g,r,t,s)", "Dot(g,r,t,s) * 0.25",
                                    "Dot(g,r,t,s) + Bias(t,s)", "4 * tanh(Dot(g,r,t,s) / 4)"});
    const std::string mask = pick({"", "", "s <= t", "s <= t + S - T", "s <= t && t - s < 20",
                                   "s > t + 3", "2 * s < t + 9 && Keep(s)", "Keep(s)"});
    const std::string fill = pick({"-1e30", "-1e30", "log(0.0)", "3.0"});
    const std::string scale = pick({"", " * rsqrt(D)", " / 3"});
    const std::string top = pick({"Top(g,r,t)", "Top(g,r,t)", "max(Top(g,r,t), -1e35)"});
    const std::string masked =
        mask.empty() ? score : fmt::format("{} ? {} : {}", mask, score, fill);
    std::string weight = fmt::format("exp((Score(g,r,t,s) - {}){})", top, scale);
    if (!mask.empty() && random_.chance(0.5)) weight = fmt::format("{} ? {} : 0.0", mask, weight);
    const std::string ending = pick({R"(Mixed(g,r,t,e) +=! float(Weight(g,r,t,s)) * V(g,s,e)
  Y(g,r,t,e) = $T(Mixed(g,r,t,e) / Total(g,r,t)))",
                                     R"(Mixed(g,r,t,e) +=! float(Weight(g,r,t,s)) * V(g,s,e)
  Y(t,g,r,e) = Mixed(g,r,t,e) / max(Total(g,r,t), 1) + log(Total(g,r,t)) + Top(g,r,t))",
                                     "Y(g,r,t,e) +=! $T(Weight(g,r,t,s) / Total(g,r,t)) * V(g,s,e)",
                                     "Y(g,r,t,e) +=! Weight(g,r,t,s) / Total(g,r,t) * V(g,s,e)",
                                     "Y(g,r,t,s) = Weight(g,r,t,s) / Total(g,r,t)"});
    const std::string rounded = pick({"$T", "$T", "float"});
    const std::string outputs = pick({"Y", "Y", "Y", "Y, Top", "Y, Total", "Y, Weight"});
    return fmt::format(
        R"(def f($T(G,R,T,D) Q, $T(G,S,D) K, $T(G,S,E) V, float(T,S) Bias, bool(S) Keep)
    -> ({}) {{
  Dot(g,r,t,s) +=! float(Q(g,r,t,d)) * {} where g in 0:G
  Score(g,r,t,s) = {}
  Top(g,r,t) max=! Score(g,r,t,s)
  Weight(g,r,t,s) = {}({})
  Total(g,r,t) +=! float(Weight(g,r,t,s))
  {}
}})",
        outputs, key, masked, rounded, weight, ending);
  }

  std::string rows(const std::string& outputs, const std::string& body) {
    size("N", {1, 3, 8, 13});
    size("D", {19, 64, 100, 257, 515, 1024});
    const std::string x = pick({"X(n,d)", "X(n,d)", "(X(n,d) * 3 + Z(d,n))", "Z(d,n)"});
    return fmt::format("def f($T(N,D) X, $T(D,N) Z, int32(N) Ids) -> ({}) {{\n  {}\n}}", outputs,
                       replace_all(body, "$X", x));
  }

  std::string softmax() {
    const std::string ending =
        pick({"Y(n,d) = $T(exp($X - Top(n)) / Total(n))", "Y(d,n) = $X - Top(n) - log(Total(n))",
              "Y(n) = log(Total(n)) + Top(n) - X(n,Ids(n))",
              "Y(n) +=! exp($X - Top(n)) * X(n,d) / Total(n)", "Y(n) +=! exp2(($X - Top(n)) * 2)",
              "Y(n) +=! exp((Top(n) - $X) * 0.5) / Total(n)"});
    const std::string top = pick({"$X", "float($X)"});
    return rows("Y", fmt::format("Top(n) max=! {}\n  Total(n) +=! exp({} - Top(n))\n  {}", top, top,
                                 ending));
  }

  std::string variance() {
    const std::string centre = pick({"Sum(n) / D", "Sum(n) / D", "Sum(n) / (D + 1) - 2"});
    const std::string ending = pick(
        {"Y(n) = Squares(n) / D", "Y(n,d) = $T(($X - Mean(n)) * rsqrt(Squares(n) / D + 1e-5))"});
    const std::string outputs = pick({"Y", "Y, Mean"});
    const std::string x = pick({"float($X)", "(float($X) + 100)"});
    return rows(outputs, fmt::format("Sum(n) +=! {0}\n  Mean(n) = {1}\n  Squares(n) +=! ({0} - "
                                     "Mean(n)) * ({0} - Mean(n))\n  {2}",
                                     x, centre, ending));
  }

  Random random_;
  std::string type_;
  Workload workload_;
};

}  // namespace

Workload random_sweep(uint64_t seed) { return SweepWriter(seed).write(); }

}  // namespace tuneyard::conformance
