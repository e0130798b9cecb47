#include "app/draw.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cmath>

namespace npuio::app {
namespace {

using Color = std::array<std::uint8_t, 3>;

constexpr int kGlyphWidth = 5;
constexpr int kGlyphHeight = 7;
constexpr int kCaptionMargin = 2;  // dots
constexpr int kCaptionHeight = kGlyphHeight + (2 * kCaptionMargin);
constexpr std::string_view kCharacters = "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.,-/' ";
/// One bit per dot, row by row, with the top left in the highest.
constexpr std::array<std::uint64_t, kCharacters.size()> kGlyphs = {
    0x3A31FC631, 0x7A31F463E, 0x3A308422E, 0x7A318C63E, 0x7E10F421F, 0x7E10F4210, 0x3A30BC62E, 0x4631FC631, 0x38842108E,
    0x1C4210A4C, 0x4654C5251, 0x42108421F, 0x4775AC631, 0x47359C631, 0x3A318C62E, 0x7A31F4210, 0x3A318D64D, 0x7A31F5251,
    0x3E107043E, 0x7C8421084, 0x46318C62E, 0x46318C544, 0x4631AD771, 0x462A22A31, 0x462A21084, 0x7C222221F, 0x3A33AE62E,
    0x11842108E, 0x3A211111F, 0x78217043E, 0x08CA97C42, 0x7E1E0862E, 0x3A10F462E, 0x7C2222108, 0x3A317462E, 0x3A317842E,
    0x00000018C, 0x000003088, 0x000070000, 0x042222210, 0x108800000, 0x000000000};

Color get_class_color(std::int32_t class_index) {
  constexpr std::array<Color, 10> kPalette = {{{170, 20, 90},
                                               {0, 115, 100},
                                               {110, 60, 190},
                                               {190, 90, 0},
                                               {0, 100, 190},
                                               {90, 120, 0},
                                               {150, 70, 50},
                                               {160, 0, 160},
                                               {60, 80, 110},
                                               {140, 110, 0}}};
  return kPalette[static_cast<std::uint32_t>(class_index) % kPalette.size()];
}

void fill_rect(Image& image, const Rect& area, const Color& color) {
  for (int y = std::max(area.y, 0); y < std::min(area.y + area.height, image.size.height); ++y) {
    for (int x = std::max(area.x, 0); x < std::min(area.x + area.width, image.size.width); ++x) {
      std::ranges::copy(color, image.at(x, y));
      image.at(x, y)[3] = 255;
    }
  }
}

/// White capitals on the class's colour. A label that is not ASCII is shown as its class index.
void draw_caption(Image& image, int x, int y, int dot_size, std::int32_t class_index, std::string label, float score) {
  constexpr std::size_t kMaxLabelLength = 40;
  for (char& character : label)
    character = character == '_' ? ' ' : static_cast<char>(std::toupper(static_cast<unsigned char>(character)));
  if (label.empty() || std::ranges::any_of(label, [](unsigned char character) { return character > 127; }))
    label = std::to_string(class_index);
  const std::string text = fmt::format("{} {:.2f}", label.substr(0, kMaxLabelLength), score);
  const int width = dot_size * ((static_cast<int>(text.size()) * (kGlyphWidth + 1)) + (2 * kCaptionMargin) - 1);
  x = std::max(std::min(x, image.size.width - width), 0);
  fill_rect(image, {x, y, width, dot_size * kCaptionHeight}, get_class_color(class_index));
  for (const char character : text) {
    const std::uint64_t glyph = kGlyphs[std::min(kCharacters.find(character), kCharacters.size() - 1)];
    for (int bit = 0; bit < kGlyphWidth * kGlyphHeight; ++bit) {
      if (((glyph >> ((kGlyphWidth * kGlyphHeight) - 1 - bit)) & 1U) == 0) continue;
      fill_rect(image,
                {x + (dot_size * (kCaptionMargin + (bit % kGlyphWidth))),
                 y + (dot_size * (kCaptionMargin + (bit / kGlyphWidth))), dot_size, dot_size},
                {255, 255, 255});
    }
    x += dot_size * (kGlyphWidth + 1);
  }
}

/// Class 0 is taken to be the background, and is not coloured.
void overlay_mask(Image& image, const Found& found, const Rect& area) {
  for (std::int64_t y = 0; y < area.height; ++y) {
    const std::int32_t* row = &found.mask[y * found.mask_size.height / area.height * found.mask_size.width];
    for (std::int64_t x = 0; x < area.width; ++x) {
      const std::int32_t class_index = row[x * found.mask_size.width / area.width];
      std::uint8_t* pixel = image.at(area.x + x, area.y + y);
      for (int channel = 0; class_index != 0 && channel < 3; ++channel)
        pixel[channel] = static_cast<std::uint8_t>((pixel[channel] + get_class_color(class_index)[channel]) / 2);
    }
  }
}

}  // namespace

void draw_results(Image& image, const Found& found, const Placement& placement, const Decoder& decoder) {
  constexpr int kDotsPerImageSide = 320;  // so that lines and text scale with the image
  const int dot_size = std::max(std::max(image.size.width, image.size.height) / kDotsPerImageSide, 1);
  const int caption_height = dot_size * kCaptionHeight;
  if (found.task == Task::segmentation) overlay_mask(image, found, placement.source);
  // The highest score is drawn last, on top.
  for (auto index = std::ssize(found.classes) - 1; index >= 0; --index) {
    const std::int32_t class_index = found.classes[index];
    Rect corner{0, static_cast<int>(index) * caption_height};
    if (found.task == Task::detection) {
      const Box& box = found.boxes[index];
      const auto pixel = [](float position) { return static_cast<int>(std::lround(position)); };
      const Rect area{pixel(box.x1), pixel(box.y1), pixel(box.x2 - box.x1), pixel(box.y2 - box.y1)};
      for (const Rect& edge : {Rect{area.x, area.y, area.width, dot_size},
                               Rect{area.x, area.y + area.height - dot_size, area.width, dot_size},
                               Rect{area.x, area.y, dot_size, area.height},
                               Rect{area.x + area.width - dot_size, area.y, dot_size, area.height}}) {
        fill_rect(image, edge, get_class_color(class_index));
      }
      corner = {area.x, area.y >= caption_height ? area.y - caption_height : area.y};
    }
    draw_caption(image, corner.x, corner.y, dot_size, class_index, decoder.label(class_index), found.scores[index]);
  }
}

}  // namespace npuio::app
