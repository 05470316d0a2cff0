#include "support/random.h"
#include "support/text.h"
#include "tools/conformance/random_program.h"

namespace tuneyard::conformance {

Workload random_contraction(uint64_t seed) {
  Random random(seed);
  const auto pick = [&](const std::vector<std::string>& words) { return random.pick(words); };
  const std::string type =
      pick({"float16", "float16", "bfloat16", "bfloat16", "float", "float", "double", "int8"});
  // Each operand's dimensions, and then its subscripts.
  const std::vector<std::string> left =
      split(pick({"M,K; m,k", "K,M; k,m", "B,M,K; b,m,k", "M,B,K; m,b,k", "B,M,K; b,m+r,k",
                  "M,K; M-1-m,k"}),
            ';');
  const std::vector<std::string> right =
      split(pick({"K,N; k,n", "N,K; n,k", "B,K,N; b,k,n", "B,N,K; r,n,k", "K,N; k,n+r"}), ';');
  const std::string both = left[1] + right[1];
  const std::string place =
      (both.find('b') != std::string::npos ? "b," : "") + pick({"m,n", "m,n", "n,m"});
  const std::string x = fmt::format("X({})", left[1]);
  const std::string padded = fmt::format("(k >= 1 ? X({}) : 0)", replace_all(left[1], "k", "k-1"));
  std::string body;
  std::string factor =
      pick({x, x, x, fmt::format("{}({} + 1)", type, x), fmt::format("{}({})", type, padded)});
  if (random.chance(0.2) && both.find('r') == std::string::npos &&
      left[1].find('-') == std::string::npos) {
    body = fmt::format("  T({}) = {}({} * 2)\n", left[1], type, x);
    factor = fmt::format("T({})", left[1]);
  }
  body += fmt::format("  C({}) +=! {} * Y({}) where k in 0:K{}\n", place, factor, right[1],
                      both.find('r') != std::string::npos ? ", r in 0:B" : "");
  const std::string ending =
      pick({"O({0}) = C({0})", "O({0}) = max(C({0}) + Bias(n), 0)",
            "S({1}) max=! C({0})  O({0}) = C({0}) - S({1})", "O({1},j) +=! C({0}) * Y2(n,j)"});
  const std::string rows = place.starts_with('b') ? "b,m" : "m";
  body += "  " + fmt::format(fmt::runtime(ending), place, rows) + "\n";

  const Shape sizes =
      random.chance(0.5) ? Shape{8, 16, 24, 32, 48, 64, 72} : Shape{4, 7, 16, 17, 20, 33, 40, 50};
  Workload workload{
      .source = {"random.tc", fmt::format("def f({0}({1}) X, {0}({2}) Y, {0}(N) Bias, {0}(N,M) Y2, "
                                          "float(B) Unused) -> (O) {{\n{3}}}",
                                          type, left[0], right[0], body)}};
  for (const char* name : {"M", "N", "K"}) workload.sizes[name] = random.pick(sizes);
  workload.sizes["B"] = 1 + static_cast<int64_t>(random.below(3));
  return workload;
}

}  // namespace tuneyard::conformance
