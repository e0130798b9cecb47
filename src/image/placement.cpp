// The mapping from a model's input back to the frame.
#include "npuio/image.hpp"

namespace npuio {

Transform Placement::transform() const {
  const double scale_x = static_cast<double>(source.width) / target.width;
  const double scale_y = static_cast<double>(source.height) / target.height;
  return {{{scale_x, 0, frame_x(0)}, {0, scale_y, frame_y(0)}, {0, 0, 1}}};
}

Point Placement::to_frame(Point point) const {
  // Unlike the rounded scales of transform(), these map the corners of `target` exactly onto those of `source`.
  return {frame_x(point.x), frame_y(point.y)};
}

std::vector<Point> Placement::to_frame(std::span<const Point> points) const {
  std::vector<Point> mapped;
  mapped.reserve(points.size());
  for (const Point& point : points) mapped.push_back(to_frame(point));
  return mapped;
}

}  // namespace npuio
