// This folder is the only code that includes LibTorch's headers. Tuneyard carries its text, and
// compiles it on the user's machine, so it stands alone and includes as little as it can.
#include <ATen/Parallel.h>

#include "executor/aten/module/precision.h"
#include "executor/aten/module/sequence.h"
#include "executor/aten/module/streams.h"

namespace tuneyard::aten::bridge {
namespace {

constexpr Functions kFunctions{
    .prepare =
        [](const Program* program, int device, void** sequence) {
          return attempt([&] {
            const PlainCalls plain(at::kCPU);
            *sequence = new Sequence(*program, device_of(device));
          });
        },
    .run =
        [](const void* sequence, void* const* inputs, Block* outputs) {
          return attempt([&] { static_cast<const Sequence*>(sequence)->run(inputs, outputs); });
        },
    .discard = [](void* sequence) { delete static_cast<Sequence*>(sequence); },
    .allocate =
        [](int64_t bytes, int device, Block* block) {
          return attempt([&] {
            const PlainCalls plain(device_of(device));
            *block = block_of(
                at::empty_strided({bytes}, {1}, at::device(device_of(device)).dtype(at::kByte)));
          });
        },
    .release =
        [](void* owner) { c10::raw::intrusive_ptr::decref(static_cast<c10::StorageImpl*>(owner)); },
    .copy =
        [](const Value* from, void* from_data, int from_device, const Value* to, void* to_data,
           int to_device) {
          return attempt([&] {
            const PlainCalls at_source(device_of(from_device));
            const PlainCalls at_target(device_of(to_device));
            Layout(*to, device_of(to_device))
                .borrowing(to_data)
                .copy_(Layout(*from, device_of(from_device)).borrowing(from_data));
          });
        },
    .current_stream =
        [](int device, void** stream) {
          return attempt([&] { *stream = current_stream(device_of(device)).native_handle(); });
        },
    .enter_stream =
        [](int device, void* stream, void** guard) {
          return attempt(
              [&] { *guard = new c10::StreamGuard(stream_with(stream, device_of(device))); });
        },
    .leave_stream = [](void* guard) { delete static_cast<c10::StreamGuard*>(guard); },
    .begin_capture = [](void** graph) { return attempt([&] { *graph = new Graph; }); },
    .end_capture =
        [](void* graph) { return attempt([&] { static_cast<Graph*>(graph)->end_capture(); }); },
    .replay = [](void* graph) { return attempt([&] { static_cast<Graph*>(graph)->replay(); }); },
    .discard_graph =
        [](void* graph) {
          if (static_cast<Graph*>(graph)->has_ended()) delete static_cast<Graph*>(graph);
        },
    .seed = [](uint64_t seed) { return attempt([&] { at::manual_seed(seed); }); },
    .adopt_threads = [] { at::get_num_threads(); },
    .precision =
        [](const char** text) { return attempt([&] { *text = until_next_call(precision()); }); },
    .set_precision = [](const char* text) { return attempt([&] { set_precision(text); }); },
};

}  // namespace

extern "C" __attribute__((visibility("default"))) const Functions* tuneyard_aten_functions() {
  return &kFunctions;
}

}  // namespace tuneyard::aten::bridge
