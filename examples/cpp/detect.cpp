// Takes a camera frame to labelled boxes. The frame here is a red square on white.
//   detect MODEL [TWIN]
#include <iostream>
#include <npuio/npuio.hpp>

int main(int argc, char** argv) try {
  npuio::SessionOptions options;
  if (argc > 2) options.twin = argv[2];
  const npuio::InferenceSession session(argc > 1 ? argv[1] : "model.rknn", options);
  const npuio::Preprocessor pre(session.model().inputs[0]);
  const npuio::Decoder decoder(session.model());

  std::vector<std::array<std::uint8_t, 3>> pixels(640UL * 480, {255, 255, 255});
  for (int row = 100; row < 300; ++row)
    std::fill_n(&pixels[(row * 640) + 200], 200, std::array<std::uint8_t, 3>{0, 0, 255});
  const auto frame = npuio::Frame::contiguous(npuio::PixelFormat::bgr, {480, 640}, {std::as_bytes(std::span(pixels))});

  const npuio::Found found = session.submit({frame, {}, decoder}, pre).get().found;
  for (std::size_t index = 0; index < found.boxes.size(); ++index) {
    std::cout << decoder.label(found.classes[index]) << " at " << found.boxes[index].x1 << ", " << found.boxes[index].y1
              << '\n';
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
