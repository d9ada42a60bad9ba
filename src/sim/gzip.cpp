// The only file that includes zlib.
#include "sim/gzip.h"

#define ZLIB_CONST
#include <zlib.h>

#include <array>
#include <memory>

#include "model/text.h"

namespace muster::sim {

Result<std::string> gunzip(std::string_view bytes, std::size_t most) {
  z_stream stream{.next_in = reinterpret_cast<const Bytef*>(bytes.data()),
                  .avail_in = static_cast<uInt>(bytes.size())};
  if (::inflateInit2(&stream, MAX_WBITS + 16) != Z_OK)
    return fail(ErrorCode::kSystem, " zlib could not start");
  const std::unique_ptr<z_stream, int (*)(z_stream*)> closer(&stream, ::inflateEnd);

  std::string text;
  std::array<char, 65536> buffer;
  while (text.size() <= most) {
    stream.next_out = reinterpret_cast<Bytef*>(buffer.data());
    stream.avail_out = buffer.size();
    const int result = ::inflate(&stream, Z_NO_FLUSH);
    text.append(buffer.data(), buffer.size() - stream.avail_out);
    if (result != Z_OK && result != Z_STREAM_END)
      return fail(ErrorCode::kInvalid, " the gzip data is damaged or cut short", "copy the file again");
    if (result != Z_STREAM_END) continue;
    // Files that were joined with cat follow one another.
    if (!is_gzip(bytes.substr(bytes.size() - stream.avail_in))) return text;
    ::inflateReset(&stream);
  }
  return fail(ErrorCode::kTooLarge,
              " unpacked, it is beyond the limit of " + to_text(Bytes{static_cast<std::int64_t>(most)}),
              "replay a shorter period");
}

}  // namespace muster::sim
