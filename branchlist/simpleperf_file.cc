#include "branchlist/simpleperf_file.h"

#include "proto/simpleperf.pb.h"

namespace etmprof {

SimpleperfFile ParseSimpleperfFile(Bytes message) {
  proto::simpleperf::File file;
  if (!file.ParseFromArray(message.data(), message.size())) return {};
  return {file.path(), file.type(), file.address(), file.module().memory_offset()};
}

}  // namespace etmprof
