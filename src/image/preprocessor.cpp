#include <algorithm>
#include <mutex>

#include "convert/padding.hpp"
#include "image/pipeline.hpp"
#include "tensor/describe.hpp"
#include "tensor/fail.hpp"
#include "tensor/layout.hpp"

namespace npuio {

class Preprocessor::State {
 public:
  State(const TensorDesc& input, const PreprocessOptions& options)
      : settings(input, options),
        padding_(settings.desc),
        interleaved_(settings, image::StripLayout::interleaved),
        planar_(settings, image::StripLayout::planar) {}

  void write(std::span<const Frame> frames, std::span<const Rect> crops, std::span<std::byte> tensor,
             std::span<Placement> placements) {
    check_buffer_size(settings.desc, std::ssize(tensor));
    if (std::ssize(frames) > settings.batch || (!crops.empty() && crops.size() != frames.size())) {
      fail("{} takes at most {} frames, with no crops or one for each; {} frames and {} crops were given",
           describe(settings.desc), settings.batch, frames.size(), crops.size());
    }
    // Every frame is checked before any byte is written.
    for (std::size_t index = 0; index < frames.size(); ++index) {
      if (index > 0) image::FrameAccess{frames[index]};
      image::check_size(frames[index].size, "the frame");
      placements[index] =
          image::compute_placement(frames[index].size, crops.empty() ? std::nullopt : std::optional(crops[index]),
                                   settings.size, settings.fit, settings.crop_fraction);
    }
    for (std::int64_t index = 0; index < settings.batch; ++index) {
      std::optional<image::FrameAccess> access;
      if (index < std::ssize(frames)) access.emplace(frames[index]);
      if (index == 0) padding_.fill(tensor);
      std::byte* item = tensor.data() + (index * settings.batch_stride);
      if (access) {
        get_pipeline(frames[index], *access, placements[index])
            ->run(frames[index], *access, placements[index].source, item);
      } else {
        planar_.write_padding_rows(settings.size.height, item);
      }
    }
  }

  const image::Settings settings;

 private:
  using PipelinePointer = std::shared_ptr<const image::Pipeline>;

  PipelinePointer get_pipeline(const Frame& frame, const image::FrameAccess& access, const Placement& placement) {
    const Rect& source = placement.source;
    const image::Geometry geometry{frame.format,
                                   {source.height, source.width},
                                   image::is_yuv(frame.format) && source.x % 2 == 1,
                                   placement.target,
                                   access.stride(0)};
    {
      const std::scoped_lock lock(mutex_);
      for (const auto& pipeline : pipelines_) {
        if (pipeline && pipeline->geometry() == geometry) return pipeline;
      }
    }
    const auto& writer = image::Pipeline::uses_planar_strips(settings, frame.format) ? planar_ : interleaved_;
    auto pipeline = std::make_shared<const image::Pipeline>(settings, geometry, writer);
    const std::scoped_lock lock(mutex_);
    pipelines_[next_replaced_++ % pipelines_.size()] = pipeline;
    return pipeline;
  }

  convert::Padding padding_;
  image::StripWriter interleaved_;
  image::StripWriter planar_;
  std::mutex mutex_;
  std::array<PipelinePointer, 8> pipelines_;  ///< enough for several cameras
  std::size_t next_replaced_ = 0;
};

Preprocessor::Preprocessor(const TensorDesc& input, const PreprocessOptions& options)
    : state_(std::make_shared<State>(input, options)) {}

Placement Preprocessor::operator()(const Frame& frame, std::span<std::byte> tensor,
                                   const std::optional<Rect>& crop) const {
  Placement placement;
  state_->write({&frame, 1}, crop ? std::span(&*crop, 1) : std::span<const Rect>{}, tensor, {&placement, 1});
  return placement;
}

std::vector<Placement> Preprocessor::operator()(std::span<const Frame> frames, std::span<std::byte> tensor,
                                                std::span<const Rect> crops) const {
  std::vector<Placement> placements(frames.size());
  state_->write(frames, crops, tensor, placements);
  return placements;
}

const TensorDesc& Preprocessor::desc() const { return state_->settings.desc; }
const PreprocessOptions& Preprocessor::options() const { return state_->settings.options; }

}  // namespace npuio
