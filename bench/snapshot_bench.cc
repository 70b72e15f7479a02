// Times the decoding alone of a snapshot with one formatted ETMv4 buffer, on one thread: the fast
// engine from frames to ranges and branches, and OpenCSD's full decode with a callback that only
// adds. Decodes several times from scratch, and prints the instructions found and the seconds of
// each.
#include <opencsd/c_api/opencsd_c_api.h>

#include <chrono>

#include "etm/engines/decode.h"
#include "io/error.h"
#include "recording/snapshot/snapshot_reader.h"

namespace etmprof {
namespace {

struct Snapshot {
  Chunk chunk;
  std::vector<Region> regions;
  Code code;
};

Snapshot Load(const char* folder) {
  Snapshot snapshot;
  Recording recording(nullptr);
  recording.HandOut(Chunk::Kind::kCoreSightFrames,
                    {[&](Chunk chunk) { snapshot.chunk = std::move(chunk); }});
  ReadSnapshot(folder, recording);
  snapshot.chunk.bytes = SharedBytes::Own(std::string(AsText(snapshot.chunk.bytes.view)));
  const auto layout = recording.spaces.LayoutOf({0}, {});
  for (Region region = layout.At({0}); region.last.value != UINT64_MAX;
       region = layout.At(region.last + 1)) {
    if (!region.owner.binary) continue;
    snapshot.regions.push_back(region);
    snapshot.code = *region.owner.binary->code();
  }
  return snapshot;
}

uint64_t RunFast(const Snapshot& snapshot) {
  const auto read = [&](Recording& recording) {
    for (const auto& [id, source] : *snapshot.chunk.sources) {
      for (const Region& region : snapshot.regions) {
        recording.spaces.MapCode(*source.fixed_thread,
                                 {region.first, region.last, {&recording.BinaryFor({})}}, {});
      }
    }
    recording.Submit(snapshot.chunk);
  };
  return Decode(read,
                {.find_code = [&](const auto&) { return snapshot.code; }, .engine = Engine::kFast})
      .TotalInstructions();
}

ocsd_datapath_resp_t AddInstructions(const void* total, ocsd_trc_index_t, uint8_t,
                                     const ocsd_generic_trace_elem* element) {
  if (element->elem_type == OCSD_GEN_TRC_ELEM_INSTR_RANGE) {
    *static_cast<uint64_t*>(const_cast<void*>(total)) += element->num_instr_range;
  }
  return OCSD_RESP_CONT;
}

uint64_t RunOpenCsd(const Snapshot& snapshot) {
  dcd_tree_handle_t tree =
      ocsd_create_dcd_tree(OCSD_TRC_SRC_FRAME_FORMATTED, OCSD_DFRMTR_FRAME_MEM_ALIGN);
  for (const auto& [id, source] : *snapshot.chunk.sources) {
    const TraceUnit& unit = source.unit;
    const ocsd_etmv4_cfg config{.reg_idr0 = unit.idr0,
                                .reg_idr1 = unit.idr1,
                                .reg_idr2 = unit.idr2,
                                .reg_configr = unit.configr,
                                .reg_traceidr = static_cast<uint32_t>(id),
                                .arch_ver = ARCH_V8,
                                .core_prof = profile_CortexA};
    uint8_t created = 0;
    ocsd_dt_create_decoder(tree, OCSD_BUILTIN_DCD_ETMV4I, OCSD_CREATE_FLG_FULL_DECODER, &config,
                           &created);
  }
  for (const Region& region : snapshot.regions) {
    for (RuntimeAddress at = region.first; at <= region.last;) {
      const Bytes image = snapshot.code.From(at.value);
      ocsd_dt_add_buffer_mem_acc(tree, at.value, OCSD_MEM_SPACE_ANY, image.data(), image.size());
      at = at + image.size();
    }
  }
  uint64_t instructions = 0;
  uint32_t read = 0;
  ocsd_dt_set_gen_elem_outfn(tree, AddInstructions, &instructions);
  const Bytes trace = snapshot.chunk.bytes.view;
  ocsd_dt_process_data(tree, OCSD_OP_DATA, 0, trace.size(), trace.data(), &read);
  ocsd_dt_process_data(tree, OCSD_OP_EOT, 0, 0, nullptr, &read);
  ocsd_destroy_dcd_tree(tree);
  return instructions;
}

void Measure(const char* folder, std::string_view decoder) {
  const Snapshot snapshot = Load(folder);
  for (int run = 0; run < (decoder == "fast" ? 10 : 2); ++run) {
    const auto start = std::chrono::steady_clock::now();
    const uint64_t instructions = decoder == "fast" ? RunFast(snapshot) : RunOpenCsd(snapshot);
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
    fmt::print("{} {}\n", instructions, taken.count());
  }
}

}  // namespace
}  // namespace etmprof

int main(int argc, char** argv) {
  try {
    if (argc != 3) throw etmprof::Error("usage: snapshot_bench SNAPSHOT_FOLDER fast|opencsd");
    etmprof::Measure(argv[1], argv[2]);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
