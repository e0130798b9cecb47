// TIDLRT, with tensors of RANK dimensions. It finds each element through the tensor's own pitches and borders.
#include <array>
#include <cstring>

#include "strict.hpp"

namespace {

struct Parameters {
  const void* network;
  const void* descriptor;
  std::int32_t network_bytes, descriptor_bytes;
  std::array<std::int32_t, 64> defaults;
};

struct Tensor {
  std::array<char, 512> name;
  std::int32_t type, rank;
  std::array<std::int32_t, RANK> extents;
  std::array<std::int32_t, RANK - 1> pitches;
  std::int32_t left, right, top, bottom;
  std::uint8_t* data;
  std::int32_t offset, layout, zero_point;
  float scale;
  std::int32_t memory_type, elements;
};

struct Network {
  std::array<std::int32_t, 2> counts;
  std::atomic<int> users = 0;
  bool is_active = false;
};

constexpr std::int32_t kDefault = 77;

template <class Visit>
void for_each_row(const Tensor& tensor, const Visit& visit) {
  constexpr std::array<std::int64_t, 9> kBytes = {1, 1, 2, 2, 4, 4, 4, 8, 8};
  std::int64_t rows = 1;
  for (int axis = 0; axis < RANK - 1; ++axis) rows *= tensor.extents[axis];
  for (std::int64_t row = 0; row < rows; ++row) {
    std::int64_t at = tensor.offset + (std::int64_t{tensor.top} * tensor.pitches.back()) + tensor.left;
    for (std::int64_t axis = RANK - 2, rest = row; axis >= 0; rest /= tensor.extents[axis--])
      at += rest % tensor.extents[axis] * tensor.pitches[axis];
    visit(std::span(tensor.data + (at * kBytes[tensor.type]), tensor.extents.back() * kBytes[tensor.type]));
  }
}

}  // namespace

EXPORT int TIDLRT_setParamsDefault(Parameters* parameters) {
  *parameters = {};
  parameters->defaults.fill(kDefault);
  return 0;
}

EXPORT int TIDLRT_setTensorDefault(Tensor* tensor) {
  *tensor = {.scale = 1};
  return 0;
}

EXPORT int TIDLRT_create(Parameters* parameters, Network** network) {
  INJECT_FAILURE();
  REQUIRE(parameters->defaults.front() == kDefault && parameters->network_bytes > 0 &&
          parameters->descriptor_bytes > (RANK == 6 ? 90000 : 30000));
  *network = new Network;
  std::memcpy((*network)->counts.data(), parameters->descriptor, sizeof(Network::counts));
  ++strict::live_handle_count;
  return 0;
}

EXPORT int TIDLRT_invoke(Network* network, Tensor** inputs, Tensor** outputs) {
  INJECT_FAILURE();
  REQUIRE(++network->users == 1);
  network->is_active = true;
  strict::Bytes joined;
  for (const Tensor* input : std::span(inputs, network->counts[0])) {
    REQUIRE(input->rank == RANK && input->name[0] != '\0' && input->memory_type == 1);
    for_each_row(*input, [&](auto row) { joined.insert(joined.end(), row.begin(), row.end()); });
  }
  strict::simulate_latency([] {});
  for (std::size_t index = 0; const Tensor* output : std::span(outputs, network->counts[1])) {
    std::size_t at = 2 * index++;
    for_each_row(*output, [&](auto row) {
      for (auto& byte : row) byte = joined[at++ % joined.size()];
    });
  }
  --network->users;
  return 0;
}

EXPORT int TIDLRT_deactivate(Network* network) {
  network->is_active = false;
  return 0;
}

EXPORT int TIDLRT_delete(Network* network) {
  REQUIRE(!network->is_active);
  delete network;
  --strict::live_handle_count;
  return 0;
}

EXPORT std::uint8_t* TIDLRT_allocSharedMem(int /*alignment*/, int bytes) {
  ++strict::live_handle_count;
  return new std::uint8_t[bytes];
}

EXPORT void TIDLRT_freeSharedMem(const std::uint8_t* memory) {
  --strict::live_handle_count;
  delete[] memory;
}
