// LibTorch's settings of precision, as text.
#pragma once

#include <ATen/Context.h>

#include <algorithm>
#include <array>
#include <sstream>

#include "executor/aten/module/failures.h"

namespace tuneyard::aten::bridge {

/// A setting that trades precision for speed. Its states are numbered, and the first is the
/// default.
struct Switch {
  std::string_view name;
  std::array<std::string_view, 3> states;
  int (*get)(const at::Context& context);
  void (*set)(at::Context& context, int state);
};

using Backend = at::Float32Backend;
using Op = at::Float32Op;
using Precision = at::Float32Precision;

template <Op Which>
constexpr Switch onednn_switch(std::string_view name) {
  return {name,
          {"ieee", "tf32", "bf16"},
          [](const at::Context& context) {
            const Precision precision = context.float32Precision(Backend::MKLDNN, Which);
            return precision == Precision::BF16 ? 2 : int{precision == Precision::TF32};
          },
          [](at::Context& context, int state) {
            constexpr std::array kStates{Precision::IEEE, Precision::TF32, Precision::BF16};
            context.setFloat32Precision(Backend::MKLDNN, Which, kStates[state]);
          }};
}

// The older getters throw once a program has used the newer setters, so they are avoided.
constexpr std::array<Switch, 7> kSwitches{{
    {"cudnn_tf32",
     {"1", "0"},
     [](const at::Context& context) {
       return int{context.float32Precision(Backend::CUDA, Op::CONV) != Precision::TF32};
     },
     [](at::Context& context, int state) { context.setAllowTF32CuDNN(state == 0); }},
    {"matmul",
     {"highest", "high"},
     [](const at::Context& context) {
       return int{context.float32Precision(Backend::CUDA, Op::MATMUL) == Precision::TF32};
     },
     [](at::Context& context, int state) { context.setAllowTF32CuBLAS(state == 1); }},
    onednn_switch<Op::MATMUL>("onednn_matmul"),
    onednn_switch<Op::CONV>("onednn_conv"),
    {"fp16_reduction",
     {"1", "0", "unsplit"},
     [](const at::Context& context) {
       return static_cast<int>(context.allowFP16ReductionCuBLAS());
     },
     [](at::Context& context, int state) {
       context.setAllowFP16ReductionCuBLAS(state == 0, state < 2);
     }},
    {"bf16_reduction",
     {"1", "0", "unsplit"},
     [](const at::Context& context) {
       return static_cast<int>(context.allowBF16ReductionCuBLAS());
     },
     [](at::Context& context, int state) {
       context.setAllowBF16ReductionCuBLAS(state == 0, state < 2);
     }},
    {"fp16_accumulation",
     {"0", "1"},
     [](const at::Context& context) { return int{context.allowFP16AccumulationCuBLAS()}; },
     [](at::Context& context, int state) { context.setAllowFP16AccumulationCuBLAS(state == 1); }},
}};

inline std::string precision() {
  std::string text;
  for (const Switch& setting : kSwitches) {
    const int state = setting.get(at::globalContext());
    if (state == 0) continue;
    text.append(text.empty() ? "" : " ").append(setting.name).append("=");
    text.append(setting.states.at(state));
  }
  return text;
}

inline void set_precision(const char* text) {
  std::array<int, kSwitches.size()> states{};
  std::istringstream words(text);
  for (std::string word; words >> word;) {
    const size_t sign = word.find('=');
    const auto* setting = std::ranges::find(kSwitches, word.substr(0, sign), &Switch::name);
    if (setting == kSwitches.end()) fail("'", word, "' is not a setting of precision");
    const auto* state = std::ranges::find(setting->states, word.substr(sign + 1));
    if (state == setting->states.end() || state->empty())
      fail("'", word, "' is not a setting of precision");
    states[setting - kSwitches.begin()] = static_cast<int>(state - setting->states.begin());
  }
  for (size_t i = 0; i < kSwitches.size(); ++i) {
    if (kSwitches[i].get(at::globalContext()) != states[i])
      kSwitches[i].set(at::globalContext(), states[i]);
  }
}

}  // namespace tuneyard::aten::bridge
