// NCAPI v2. FAKE_TENSORS holds n, c, w and h of the input and then of the output, and optionally the bytes that
// pad each row and each pixel. The graph has channels last, and copies its first input elements to its output.
#include <array>
#include <cstring>
#include <deque>

#include "elements.hpp"
#include "strict.hpp"

namespace {

struct Descriptor {
  unsigned n, c, w, h, bytes, c_stride, w_stride, h_stride;
  int type;
};

/// A device, a graph or a FIFO.
struct Handle {
  Handle* device = nullptr;
  bool is_open = false;
  int dependant_count = 0;
  int data_type = 1;  // FP32 unless it is set
  Descriptor graph{};
  Descriptor host{};
  unsigned depth = 0;
  std::deque<strict::Bytes> elements;
};

std::mutex mutex;
std::atomic<bool> is_device_open;

Descriptor make_descriptor(Descriptor shape, int type, unsigned row_padding, unsigned pixel_padding) {
  shape.type = type;
  shape.c_stride = type == 0 ? 2 : 4;
  shape.w_stride = (shape.c * shape.c_stride) + pixel_padding;
  shape.h_stride = (shape.w * shape.w_stride) + row_padding;
  shape.bytes = shape.h * shape.h_stride;
  return shape;
}

/// Copies as many elements as both have, in the order HWC.
void convert_elements(const Descriptor& from, const std::uint8_t* source, const Descriptor& to,
                      std::uint8_t* destination) {
  const auto get_offset = [](const Descriptor& desc, unsigned index) {
    return (index / desc.c / desc.w * desc.h_stride) + (index / desc.c % desc.w * desc.w_stride) +
           (index % desc.c * desc.c_stride);
  };
  const auto get_type = [](const Descriptor& desc) { return desc.type == 0 ? kFloat16 : kFloat32; };
  for (unsigned index = 0; index < std::min(from.c * from.w * from.h, to.c * to.w * to.h); ++index) {
    store_element(get_type(to), load_element(get_type(from), source + get_offset(from, index)),
                  destination + get_offset(to, index));
  }
}

/// The library converts FP32. It copies FP16 in the graph's axis order as it is, whatever the host's strides are.
int transfer(const Descriptor& from, const std::uint8_t* source, const Descriptor& to, std::uint8_t* destination) {
  if (from.type != to.type) {
    convert_elements(from, source, to, destination);
    return 0;
  }
  const bool overflows_host_buffer = from.bytes != to.bytes;
  REQUIRE(!overflows_host_buffer);
  std::memcpy(destination, source, from.bytes);
  return 0;
}

int create_handle(Handle** handle) {
  *handle = new Handle;
  ++strict::live_handle_count;
  return 0;
}

int destroy_handle(Handle** handle) {
  REQUIRE((*handle)->dependant_count == 0 && !(*handle)->is_open);
  if ((*handle)->device != nullptr) --(*handle)->device->dependant_count;
  delete *handle;
  *handle = nullptr;
  --strict::live_handle_count;
  return 0;
}

int allocate_on_device(Handle* handle, Handle* device) {
  REQUIRE(device->is_open && handle->device == nullptr);
  handle->device = device;
  ++device->dependant_count;
  return 0;
}

}  // namespace

EXPORT int ncDeviceCreate(int index, Handle** device) { return index == 0 ? create_handle(device) : -4; }
EXPORT int ncGraphCreate(const char* /*name*/, Handle** graph) { return create_handle(graph); }
EXPORT int ncFifoCreate(const char* /*name*/, int /*direction*/, Handle** fifo) { return create_handle(fifo); }
EXPORT int ncDeviceDestroy(Handle** device) { return destroy_handle(device); }
EXPORT int ncGraphDestroy(Handle** graph) { return destroy_handle(graph); }
EXPORT int ncFifoDestroy(Handle** fifo) { return destroy_handle(fifo); }

EXPORT int ncDeviceOpen(Handle* device) {
  INJECT_FAILURE();
  constexpr int kBusy = -1;
  if (is_device_open.exchange(true)) return kBusy;
  device->is_open = true;
  return 0;
}

EXPORT int ncDeviceClose(Handle* device) {
  REQUIRE(device->is_open && device->dependant_count == 0);
  device->is_open = false;
  is_device_open = false;
  return 0;
}

EXPORT int ncGraphAllocate(Handle* device, Handle* graph, const void* /*file*/, unsigned /*bytes*/) {
  INJECT_FAILURE();
  return allocate_on_device(graph, device);
}

EXPORT int ncGraphGetOption(Handle* graph, int option, Descriptor* answer, const unsigned* bytes) {
  REQUIRE(graph->device != nullptr && (option == 1004 || option == 1005) && *bytes == sizeof(Descriptor));
  auto numbers = strict::read_setting("FAKE_TENSORS");
  std::array<Descriptor, 2> shapes{};
  for (Descriptor& shape : shapes) numbers >> shape.n >> shape.c >> shape.w >> shape.h;
  unsigned row_padding = 0;
  unsigned pixel_padding = 0;
  numbers >> row_padding >> pixel_padding;
  *answer = make_descriptor(shapes.at(option - 1004), 0, row_padding, pixel_padding);
  return 0;
}

EXPORT int ncFifoSetOption(Handle* fifo, int option, const void* value, unsigned bytes) {
  constexpr int kDataType = 2;
  constexpr int kHostDescriptor = 11;
  if (option == kDataType) {
    REQUIRE(fifo->device == nullptr && bytes == sizeof(int));
    fifo->data_type = *static_cast<const int*>(value);
    return 0;
  }
  REQUIRE(option == kHostDescriptor && fifo->device != nullptr && bytes == sizeof(Descriptor));
  const Descriptor& host = fifo->host = *static_cast<const Descriptor*>(value);
  REQUIRE(host.n == fifo->graph.n && host.c == fifo->graph.c && host.w == fifo->graph.w && host.h == fifo->graph.h);
  return 0;
}

EXPORT int ncFifoAllocate(Handle* fifo, Handle* device, Descriptor* descriptor, unsigned depth) {
  INJECT_FAILURE();
  REQUIRE(depth > 0);
  fifo->graph = *descriptor;
  fifo->host = make_descriptor(*descriptor, fifo->data_type, 0, 0);
  fifo->depth = depth;
  return allocate_on_device(fifo, device);
}

EXPORT int ncFifoWriteElem(Handle* fifo, const std::uint8_t* data, const unsigned* bytes, void* /*tag*/) {
  INJECT_FAILURE();
  const std::scoped_lock lock(mutex);
  REQUIRE(*bytes == fifo->host.bytes && fifo->elements.size() < fifo->depth);
  return transfer(fifo->host, data, fifo->graph, fifo->elements.emplace_back(fifo->graph.bytes).data());
}

EXPORT int ncGraphQueueInference(Handle* /*graph*/, Handle** input, unsigned inputs, Handle** output,
                                 unsigned outputs) {
  INJECT_FAILURE();
  const std::scoped_lock lock(mutex);
  REQUIRE(inputs == 1 && outputs == 1 && !(*input)->elements.empty() && (*output)->elements.size() < (*output)->depth);
  convert_elements((*input)->graph, (*input)->elements.front().data(), (*output)->graph,
                   (*output)->elements.emplace_back((*output)->graph.bytes, 0xEE).data());
  (*input)->elements.pop_front();
  return 0;
}

EXPORT int ncFifoReadElem(Handle* fifo, std::uint8_t* data, const unsigned* bytes, void** /*tag*/) {
  INJECT_FAILURE();
  strict::simulate_latency([] {});
  const std::scoped_lock lock(mutex);
  REQUIRE(*bytes >= fifo->host.bytes && !fifo->elements.empty());
  const int status = transfer(fifo->graph, fifo->elements.front().data(), fifo->host, data);
  fifo->elements.pop_front();
  return status;
}
