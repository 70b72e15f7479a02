#pragma once

#include <cstddef>
#include <cstdint>

#include "io/bytes.h"

namespace etmprof {

inline constexpr size_t kFrameSize = 16;
inline constexpr size_t kFramePayload = 15;

// Rewrites whole CoreSight frames as a plain sequence in which each trace ID byte comes just before
// the data that it labels: 15 bytes a frame go to `bytes`, which needs one spare. For each frame,
// `id_masks` gets a bit for each byte that is an ID. Stops before a barrier, and returns the number
// of frames done.
size_t UnpackFrames(Bytes frames, uint8_t* bytes, uint16_t* id_masks);

}  // namespace etmprof
