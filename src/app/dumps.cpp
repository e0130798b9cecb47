#include "app/dumps.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>

#include "app/npy.hpp"
#include "app/output_files.hpp"
#include "app/text_formatter.hpp"
#include "tensor/checked.hpp"
#include "tensor/describe.hpp"
#include "tensor/enum_names.hpp"
#include "tensor/layout.hpp"

namespace npuio::app {
namespace {

namespace fs = std::filesystem;
using Files = std::vector<Dumps::File>;

enum class Form : std::uint8_t { device, dense, float32, source_order };

Source open_dump(const DumpData& data) {
  const auto* path = std::get_if<fs::path>(&data);
  return path == nullptr ? Source::borrow(std::get<1>(data))
                         : with_error_context(path->string(), [&] { return Source::open(*path); });
}

TensorDesc apply_form(TensorDesc desc, Form form) {
  if (form == Form::device) return desc;
  if (form != Form::dense) {
    desc.dtype = DType::float32;
    desc.quantization.reset();
  }
  const bool planar = form != Form::source_order && desc.details.dump.is_planar && desc.axes == "NHWC";
  desc.memory = TensorDesc::dense(desc.fixed_shape(), desc.dtype, desc.axes, planar ? "NCHW" : "").memory;
  return desc;
}

struct Interpretation {
  Form form;
  bool is_joined = false;  ///< each file holds all the outputs
  std::vector<TensorDesc> descs;
  std::vector<Dumps::Location> locations;
  std::int64_t frame_count = 0;
  bool were_reordered = false;
};

Interpretation interpret_as_joined(Interpretation interpretation, const Files& files) {
  interpretation.is_joined = true;
  std::vector<std::size_t> order(interpretation.descs.size());
  std::iota(order.begin(), order.end(), 0);
  const auto get_source_order = [&](std::size_t index) {
    return std::pair(interpretation.descs[index].details.source.index.value_or(0),
                     interpretation.descs[index].details.data_id.value_or(0));
  };
  if (interpretation.form == Form::source_order) std::ranges::stable_sort(order, {}, get_source_order);
  std::int64_t end = 0;
  for (const std::size_t index : order) {
    const DumpLayout& dump = interpretation.descs[index].details.dump;
    interpretation.locations[index].offset =
        interpretation.form == Form::device ? dump.shared_offset.value_or(end) : end;
    end = std::max(end, interpretation.locations[index].offset + interpretation.descs[index].layout().bytes);
  }
  if (interpretation.form == Form::device) end = std::max(end, interpretation.descs[0].details.dump.shared_bytes);
  for (auto& location : interpretation.locations) location.frame_bytes = end;
  if (end > 0 && std::ranges::all_of(files, [&](auto& file) { return file.bytes > 0 && file.bytes % end == 0; })) {
    for (const auto& file : files) interpretation.frame_count += file.bytes / end;
  }
  return interpretation;
}

/// Assigns files to outputs by name if all the names match; else by order; else by distinct sizes.
Interpretation interpret_as_separate(Interpretation interpretation, const Files& files) {
  const auto& descs = interpretation.descs;
  std::int64_t frame_bytes = 0;
  std::int64_t total = 0;
  for (std::size_t index = 0; index < descs.size(); ++index) {
    interpretation.locations[index] = {index, 0, descs[index].layout().bytes};
    frame_bytes += descs[index].layout().bytes;
    total += files[index].bytes;
  }
  const std::int64_t frame_count = frame_bytes == 0 ? 0 : total / frame_bytes;
  const auto has_matching_size = [&](std::size_t output, const Dumps::File& file) {
    return file.bytes == frame_count * descs[output].layout().bytes;
  };
  const auto is_named = [&](std::size_t output, const Dumps::File& file) {
    return fs::path(file.name).stem() == make_safe_stem(descs[output].name) && has_matching_size(output, file);
  };
  const auto assign = [&](const auto& is_match) {
    std::vector<bool> is_assigned(files.size());
    for (std::size_t output = 0; output < descs.size(); ++output) {
      const auto found = std::ranges::find_if(files, [&](auto& file) { return is_match(output, file); });
      const auto file_index = static_cast<std::size_t>(found - files.begin());
      if (found == files.end() || is_assigned[file_index]) return false;
      is_assigned[file_index] = true;
      interpretation.locations[output].file = file_index;
    }
    return true;
  };
  const auto has_same_index = [&](std::size_t output, const Dumps::File& file) {
    return &file == &files[output] && has_matching_size(output, file);
  };
  const bool is_in_order = assign(is_named) || assign(has_same_index);
  interpretation.were_reordered = !is_in_order && assign(has_matching_size);
  interpretation.frame_count = is_in_order || interpretation.were_reordered ? frame_count : 0;
  return interpretation;
}

bool are_equivalent(const Interpretation& a, const Interpretation& b) {
  return a.is_joined == b.is_joined && a.frame_count == b.frame_count &&
         a.locations[0].frame_bytes == b.locations[0].frame_bytes &&
         std::ranges::equal(a.descs, b.descs, [](auto& x, auto& y) {
           return x.dtype == y.dtype && x.quantization == y.quantization && x.layout().bytes == y.layout().bytes &&
                  stored_shape(x) == stored_shape(y);
         });
}

[[noreturn]] void throw_size_mismatch(std::span<const TensorDesc> outputs, const Files& files) {
  Shape file_sizes;
  for (const auto& file : files) file_sizes.push_back(file.bytes);
  std::vector<std::string> forms;
  constexpr std::array kDescriptions = {std::pair(Form::device, "as device buffers"),
                                        std::pair(Form::dense, "without padding"),
                                        std::pair(Form::float32, "as float32")};
  for (const auto& [form, description] : kDescriptions) {
    Shape sizes;
    for (const auto& desc : outputs) sizes.push_back(apply_form(desc, form).layout().bytes);
    forms.push_back(fmt::format("{} {}", fmt::to_string(fmt::join(sizes, " + ")), description));
  }
  fail(
      "{}: {} bytes match no form of the outputs {}. A frame takes {}; give one file for each output, or files of "
      "whole "
      "frames",
      files[0].name, fmt::to_string(fmt::join(file_sizes, " + ")), format_quoted_list(get_names(outputs)),
      fmt::to_string(fmt::join(forms, ", ")));
}

Interpretation choose_interpretation(std::span<const TensorDesc> outputs, const Files& files,
                                     std::string_view requested_form) {
  std::vector<Interpretation> interpretations;
  for (const Form form : requested_form.empty() ? std::vector{Form::device, Form::dense, Form::float32}
                                                : std::vector{parse_enum<Form>(requested_form, "form")}) {
    Interpretation candidate{.form = form, .locations = std::vector<Dumps::Location>(outputs.size())};
    for (const auto& desc : outputs) candidate.descs.push_back(apply_form(desc, form));
    const bool may_be_separate = files.size() == outputs.size() && outputs.size() > 1;
    Interpretation interpretation = may_be_separate ? interpret_as_separate(candidate, files) : candidate;
    if (interpretation.frame_count == 0) interpretation = interpret_as_joined(candidate, files);
    if (interpretation.frame_count > 0 &&
        std::ranges::none_of(interpretations, [&](auto& other) { return are_equivalent(interpretation, other); }))
      interpretations.push_back(std::move(interpretation));
  }
  if (interpretations.empty()) throw_size_mismatch(outputs, files);
  // Only TI's tools write many dense frames to a file, so elsewhere exactly one device buffer is just that.
  const Interpretation& first = interpretations.front();
  const bool is_one_buffer = first.form == Form::device &&
                             first.frame_count == (first.is_joined ? std::ssize(files) : 1) &&
                             !outputs[0].details.dump.is_planar;
  if (interpretations.size() > 1 && !is_one_buffer) {
    std::vector<std::string> choices;
    for (const auto& interpretation : interpretations)
      choices.push_back(fmt::format("{} (--form {})", format_count(interpretation.frame_count, "frame"),
                                    magic_enum::enum_name(interpretation.form)));
    fail("{}: its size matches {}; specify which it holds", files[0].name, fmt::to_string(fmt::join(choices, ", or ")));
  }
  return first;
}

}  // namespace

Dumps::Dumps(std::span<const TensorDesc> outputs, std::span<const DumpData> dumps, std::string_view form) {
  if (dumps.empty()) fail("no dump was given");
  for (const DumpData& data : dumps) {
    const auto* path = std::get_if<fs::path>(&data);
    files_.push_back({data, path == nullptr ? fmt::format("dump {}", files_.size()) : path->string(),
                      static_cast<std::int64_t>(open_dump(data).size())});
  }
  if (read_npy_files(outputs)) return;
  Interpretation interpretation = choose_interpretation(outputs, files_, form);
  form_ = magic_enum::enum_name(interpretation.form);
  descs_ = std::move(interpretation.descs);
  locations_ = std::move(interpretation.locations);
  is_joined_ = interpretation.is_joined;
  were_reordered_ = interpretation.were_reordered;
  frame_count_ = interpretation.frame_count;
  for (const auto& desc : descs_) buffers_.push_back(Value::allocate(DType::uint8, {desc.layout().bytes}));
}

/// One .npy file for each output is one frame. Floats are real values, and the output's own type stored ones.
bool Dumps::read_npy_files(std::span<const TensorDesc> outputs) {
  if (!is_npy(open_dump(files_[0].data))) return false;
  if (files_.size() != outputs.size())
    fail("there are {} .npy files for the outputs {}; give one for each, in that order", files_.size(),
         format_quoted_list(get_names(outputs)));
  for (std::size_t index = 0; index < outputs.size(); ++index) {
    with_error_context(files_[index].name, [&] {
      const Value& array = buffers_.emplace_back(read_npy(open_dump(files_[index].data)));
      TensorDesc& desc = descs_.emplace_back(outputs[index]);
      if (array.dtype == desc.dtype && array.strides.empty() && std::ssize(array.bytes()) == desc.layout().bytes &&
          array.shape != desc.fixed_shape())
        return;
      if (checked_product(array.shape) != checked_product(desc.fixed_shape()))
        fail("its shape {} does not match {}", to_string(array.shape), describe(desc));
      if (array.dtype != desc.dtype) desc.quantization.reset();
      desc.dtype = array.dtype;
      desc.memory = array.shape == desc.fixed_shape() ? array.desc().memory
                                                      : make_dense_layout(desc.fixed_shape(), size_of(desc.dtype));
    });
  }
  form_ = "npy";
  frame_count_ = 1;
  return true;
}

std::vector<std::span<const std::byte>> Dumps::read_frame(std::int64_t frame) {
  std::size_t joined_file = 0;
  for (; is_joined_; ++joined_file) {
    const std::int64_t frames_in_file = files_[joined_file].bytes / locations_[0].frame_bytes;
    if (frame < frames_in_file) break;
    frame -= frames_in_file;
  }
  std::vector<std::span<const std::byte>> buffers;
  for (const Value& buffer : buffers_) {
    if (!locations_.empty()) {
      const Location& location = locations_[buffers.size()];
      open_dump(files_[is_joined_ ? joined_file : location.file].data)
          .read_into((frame * location.frame_bytes) + location.offset, buffer.bytes());
    }
    buffers.emplace_back(buffer.bytes());
  }
  return buffers;
}

}  // namespace npuio::app
