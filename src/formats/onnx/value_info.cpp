#include <fmt/format.h>

#include "formats/onnx/graph.hpp"

namespace npuio::onnx {
namespace {

Extent read_dimension(ProtoReader dimension) {
  Extent extent;
  while (dimension.next()) {
    if (dimension.tag() == make_varint_tag(1)) extent.value = std::max<std::int64_t>(dimension.integer(), -1);
    if (dimension.tag() == make_bytes_tag(2)) extent.symbol = dimension.text();
  }
  return extent;
}

void read_tensor_type(ProtoReader type, TensorDesc& desc) {
  while (type.next()) {
    if (type.tag() == make_varint_tag(1)) desc.dtype = dtype_from_onnx(type.integer());
    if (type.tag() != make_bytes_tag(2)) continue;
    auto& extents = desc.shape.emplace();
    for (ProtoReader shape = type.message(); shape.next(make_bytes_tag(1));) {
      limits::kRank.check(extents.size() + 1);
      extents.push_back(read_dimension(shape.message()));
    }
  }
  desc.kind = desc.dtype == DType::string ? TensorKind::string : TensorKind::tensor;
}

/// Reads a TypeProto into `desc`, and returns ONNX's spelling of it, such as "seq(tensor(float))".
std::string read_type(ProtoReader type, TensorDesc& desc, std::uint64_t depth) {  // NOLINT(misc-no-recursion)
  limits::kNesting.check(depth);
  const auto inner = [&](std::uint64_t tag) {  // NOLINT(misc-no-recursion)
    TensorDesc element;
    ProtoReader container = type.message();
    return container.next(tag) ? read_type(container.message(), element, depth + 1) : "unknown";
  };
  std::string spelling = "unknown";
  while (type.next()) {
    if (type.tag() == make_bytes_tag(1)) {
      read_tensor_type(type.message(), desc);
      spelling = fmt::format("tensor({})", onnx_type_name(desc.dtype));
    } else if (type.tag() == make_bytes_tag(4) || type.tag() == make_bytes_tag(9)) {
      desc.kind = type.tag() == make_bytes_tag(4) ? TensorKind::sequence : TensorKind::optional;
      spelling =
          fmt::format("{}({})", desc.kind == TensorKind::sequence ? "seq" : "optional", inner(make_bytes_tag(1)));
    } else if (type.tag() == make_bytes_tag(5)) {
      desc.kind = TensorKind::map;
      ProtoReader map = type.message();
      const DType key = map.next(make_varint_tag(1)) ? dtype_from_onnx(map.integer()) : DType::unknown;
      spelling = fmt::format("map({},{})", onnx_type_name(key), inner(make_bytes_tag(2)));
    } else if (type.tag() == make_bytes_tag(6) && desc.vendor.empty() && !type.text().empty()) {
      desc.vendor.emplace_back("denotation", type.text());
    }
  }
  return spelling;
}

}  // namespace

TensorDesc read_value_info(ProtoReader info) {
  TensorDesc desc{.name_origin = Origin::file, .kind = TensorKind::other};
  std::string spelling = "unknown";
  while (info.next()) {
    if (info.tag() == make_bytes_tag(1)) desc.name = info.text();
    if (info.tag() == make_bytes_tag(2)) spelling = read_type(info.message(), desc, 1);
  }
  desc.vendor.emplace_back("type", spelling);
  desc.details.type_name = spelling;
  set_dense_layout(desc);
  return desc;
}

}  // namespace npuio::onnx
