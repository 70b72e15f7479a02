#include "io/gzip.h"

#include <zlib.h>

#include "io/error.h"

namespace etmprof {

std::string Gzip(std::string_view bytes) {
  constexpr int kWithGzipHeader = 16;
  z_stream stream{.next_in = reinterpret_cast<const Bytef*>(bytes.data()),
                  .avail_in = static_cast<uInt>(bytes.size())};
  deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, MAX_WBITS + kWithGzipHeader, MAX_MEM_LEVEL,
               Z_DEFAULT_STRATEGY);
  std::string out(deflateBound(&stream, bytes.size()), '\0');
  stream.next_out = reinterpret_cast<Bytef*>(out.data());
  stream.avail_out = out.size();
  const int status = deflate(&stream, Z_FINISH);
  deflateEnd(&stream);
  if (status != Z_STREAM_END) throw Error("zlib cannot compress: {}", zError(status));
  out.resize(stream.total_out);
  return out;
}

}  // namespace etmprof
