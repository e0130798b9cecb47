#include "app/image_file.hpp"

#include <array>
#include <cstdlib>

#include "app/exif.hpp"
#include "image/frame.hpp"
#include "tensor/fail.hpp"
#include "tensor/numeric.hpp"
#include "tensor/text.hpp"

#if NPUIO_IMAGE_FILES
#include <png.h>  // also declares FILE and jmp_buf, which jpeglib.h and its error handling need
// clang-format off
#include <jpeglib.h>
#include <jerror.h>
// clang-format on
#endif

namespace npuio::app {

Image Image::of_size(std::int64_t height, std::int64_t width) {
  const Size size{numeric_cast<int>(height), numeric_cast<int>(width)};
  image::check_size(size, "the image");
  return {size, std::vector<std::uint8_t>(4 * height * width)};
}

bool is_image_file(const Source& file) { return file.has_at(0, "\x89PNG") || file.has_at(0, "\xff\xd8\xff"); }

#if NPUIO_IMAGE_FILES
namespace {

constexpr int kJpegQuality = 92;

/// `orientation` is the EXIF tag's value: 1 is upright, and 2 to 8 are the other rotations and reflections.
Image apply_orientation(Image stored, int orientation) {
  if (orientation < 2 || orientation > 8) return stored;
  const bool is_transposed = orientation >= 5;
  const bool flips_x = orientation == 2 || orientation == 3 || orientation == 7 || orientation == 8;
  const bool flips_y = orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  const auto [height, width] = stored.size;
  Image result = is_transposed ? Image::of_size(width, height) : Image::of_size(height, width);
  for (int y = 0; y < height; ++y) {
    for (int x = 0; x < width; ++x) {
      const int column = flips_x ? width - 1 - x : x;
      const int row = flips_y ? height - 1 - y : y;
      std::memcpy(is_transposed ? result.at(row, column) : result.at(column, row), stored.at(x, y), 4);
    }
  }
  return result;
}

/// Turns libjpeg's errors into exceptions. libjpeg's own API is the same in every version that boards have.
class JpegErrorHandler {
 public:
  template <class Codec>
  void attach(Codec& codec) {
    codec.err = jpeg_std_error(&manager_);
    codec.client_data = this;
    manager_.error_exit = on_error;
    manager_.emit_message = on_warning;
  }

  /// libjpeg reports an error by jumping back here, so `calls` must hold nothing that has a destructor.
  template <class Calls>
  void call_guarded(const Calls& calls, std::string_view action, std::string_view remedy) {
    // NOLINTNEXTLINE(modernize-avoid-setjmp-longjmp)
    if (setjmp(jump_buffer_) != 0) fail("cannot {}: {}; {}", action, message_.data(), remedy);
    calls();
  }

 private:
  [[noreturn]] static void on_error(j_common_ptr codec) {
    auto& handler = *static_cast<JpegErrorHandler*>(codec->client_data);
    codec->err->format_message(codec, handler.message_.data());
    longjmp(handler.jump_buffer_, 1);  // NOLINT(modernize-avoid-setjmp-longjmp)
  }

  /// Most warnings concern stray bytes between segments. Missing data would leave part of the image gray.
  static void on_warning(j_common_ptr codec, int /*level*/) {
    if (codec->err->msg_code == JWRN_JPEG_EOF || codec->err->msg_code == JWRN_HIT_MARKER) on_error(codec);
  }

  jpeg_error_mgr manager_{};
  jmp_buf jump_buffer_{};
  std::array<char, JMSG_LENGTH_MAX> message_{};
};

int read_jpeg_orientation(const jpeg_decompress_struct& decoder) {
  // XMP is stored in APP1 segments too.
  constexpr std::string_view kExifHeader("Exif\0\0", 6);
  for (const jpeg_marker_struct* marker = decoder.marker_list; marker != nullptr; marker = marker->next) {
    const Bytes segment = std::as_bytes(std::span(marker->data, marker->data_length));
    if (as_text(segment).starts_with(kExifHeader)) return read_exif_orientation(segment.subspan(kExifHeader.size()));
  }
  return kUprightOrientation;
}

Image read_jpeg(Bytes bytes) {
  JpegErrorHandler errors;
  jpeg_decompress_struct decoder{};
  errors.attach(decoder);
  const std::unique_ptr<jpeg_decompress_struct, decltype(&jpeg_destroy_decompress)> owner(&decoder,
                                                                                          jpeg_destroy_decompress);
  const auto call_guarded = [&](const auto& calls) {
    errors.call_guarded(calls, "read this JPEG", "save the image again");
  };

  const auto byte_count = numeric_cast<unsigned long>(bytes.size());
  call_guarded([&] {
    constexpr unsigned kMaximumSegmentBytes = 0xFFFF;
    jpeg_create_decompress(&decoder);
    jpeg_mem_src(&decoder, reinterpret_cast<const unsigned char*>(bytes.data()), byte_count);
    jpeg_save_markers(&decoder, JPEG_APP0 + 1, kMaximumSegmentBytes);
    jpeg_read_header(&decoder, TRUE);
  });
  const int orientation = read_jpeg_orientation(decoder);
  Image image = Image::of_size(decoder.image_height, decoder.image_width);
  call_guarded([&] {
    decoder.out_color_space = JCS_EXT_RGBA;
    jpeg_start_decompress(&decoder);
    while (decoder.output_scanline < decoder.output_height) {
      JSAMPROW row = image.at(0, decoder.output_scanline);
      jpeg_read_scanlines(&decoder, &row, 1);
    }
    jpeg_finish_decompress(&decoder);
  });
  return apply_orientation(std::move(image), orientation);
}

std::string encode_jpeg(const Image& image, const std::filesystem::path& path) {
  JpegErrorHandler errors;
  jpeg_compress_struct encoder{};
  errors.attach(encoder);
  const std::unique_ptr<jpeg_compress_struct, decltype(&jpeg_destroy_compress)> owner(&encoder, jpeg_destroy_compress);

  unsigned char* bytes = nullptr;
  unsigned long byte_count = 0;
  const auto encode = [&] {
    jpeg_create_compress(&encoder);
    jpeg_mem_dest(&encoder, &bytes, &byte_count);
    encoder.image_height = image.size.height;
    encoder.image_width = image.size.width;
    encoder.input_components = 4;
    encoder.in_color_space = JCS_EXT_RGBA;
    jpeg_set_defaults(&encoder);
    jpeg_set_quality(&encoder, kJpegQuality, TRUE);
    // No chroma subsampling, which would blur thin colored lines.
    encoder.comp_info[0].h_samp_factor = 1;
    encoder.comp_info[0].v_samp_factor = 1;
    jpeg_start_compress(&encoder, TRUE);
    while (encoder.next_scanline < encoder.image_height) {
      const std::size_t offset = std::size_t{4} * encoder.image_width * encoder.next_scanline;
      auto* row = const_cast<JSAMPROW>(&image.pixels[offset]);  // libjpeg only reads it
      jpeg_write_scanlines(&encoder, &row, 1);
    }
    jpeg_finish_compress(&encoder);
  };
  errors.call_guarded(encode, "encode " + path.string(), "write a PNG file instead");
  const std::unique_ptr<void, void (*)(void*)> allocation(bytes, std::free);
  return {bytes, bytes + byte_count};
}

/// libpng's simplified reader applies gamma, which training pipelines do not, so this uses the full one.
class PngReader {
 public:
  explicit PngReader(Bytes bytes)
      : remaining_(bytes),
        png_(png_create_read_struct(PNG_LIBPNG_VER_STRING, this, on_error, on_warning)),
        info_(png_create_info_struct(png_)) {}
  PngReader(const PngReader&) = delete;
  PngReader& operator=(const PngReader&) = delete;
  ~PngReader() { png_destroy_read_struct(&png_, &info_, nullptr); }

  Image read() {
    call_guarded([this] {
      png_set_read_fn(png_, this, on_read);
      png_read_info(png_, info_);
      png_set_expand(png_);
      png_set_scale_16(png_);
      png_set_gray_to_rgb(png_);
      png_set_add_alpha(png_, 0xFF, PNG_FILLER_AFTER);
      png_set_interlace_handling(png_);
      png_read_update_info(png_, info_);
    });
    Image image = Image::of_size(png_get_image_height(png_, info_), png_get_image_width(png_, info_));
    std::vector<png_bytep> rows(image.size.height);
    for (int y = 0; y < image.size.height; ++y) rows[y] = image.at(0, y);
    call_guarded([&] {
      png_read_image(png_, rows.data());
      png_read_end(png_, info_);
    });
    png_uint_32 length = 0;
    png_bytep exif = nullptr;
    if (png_get_eXIf_1(png_, info_, &length, &exif) == 0) return image;
    return apply_orientation(std::move(image), read_exif_orientation(std::as_bytes(std::span(exif, length))));
  }

 private:
  /// libpng reports an error by jumping back here, so `calls` must hold nothing that has a destructor.
  template <class Calls>
  void call_guarded(const Calls& calls) {
    if (setjmp(png_jmpbuf(png_)) != 0)
      fail("cannot read this PNG: {}; save the image again", error_);  // NOLINT(modernize-avoid-setjmp-longjmp)
    calls();
  }

  static void on_error(png_structp png, png_const_charp message) {
    static_cast<PngReader*>(png_get_error_ptr(png))->error_ = message;
    png_longjmp(png, 1);
  }
  static void on_warning(png_structp /*png*/, png_const_charp /*message*/) {}
  static void on_read(png_structp png, png_bytep destination, std::size_t count) {
    Bytes& remaining = static_cast<PngReader*>(png_get_io_ptr(png))->remaining_;
    if (count > remaining.size()) png_error(png, "it is truncated");
    std::memcpy(destination, remaining.data(), count);
    remaining = remaining.subspan(count);
  }

  Bytes remaining_;
  std::string error_;
  png_structp png_;
  png_infop info_;
};

}  // namespace

Image read_image(const Source& file) {
  return file.has_at(0, "\x89PNG") ? PngReader(file.map()).read() : read_jpeg(file.map());
}

std::string encode_image(const Image& image, const std::filesystem::path& path) {
  const auto [height, width] = image.size;
  const std::string extension = to_lowercase(path.extension().string());
  if (extension == ".jpg" || extension == ".jpeg") return encode_jpeg(image, path);
  png_image header{.version = PNG_IMAGE_VERSION,
                   .width = static_cast<png_uint_32>(width),
                   .height = static_cast<png_uint_32>(height),
                   .format = PNG_FORMAT_RGBA,
                   .flags = PNG_IMAGE_FLAG_FAST};
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(header);
  std::string bytes(size, '\0');
  if (png_image_write_to_memory(&header, bytes.data(), &size, 0, image.pixels.data(), 0, nullptr) == 0)
    fail("cannot encode {}: {}", path.string(), static_cast<const char*>(header.message));
  bytes.resize(size);
  return bytes;
}
#else
Image read_image(const Source& /*file*/) {
  fail("this build of npuio reads no image files; give a .npy file of uint8 pixels, or build with NPUIO_IMAGE_FILES");
}
std::string encode_image(const Image& /*image*/, const std::filesystem::path& /*path*/) {
  fail("this build of npuio writes no image files; build it with NPUIO_IMAGE_FILES");
}
#endif

}  // namespace npuio::app
