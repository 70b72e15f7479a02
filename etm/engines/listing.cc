#include "etm/engines/listing.h"

#include <fmt/format.h>

#include "etm/engines/opencsd/opencsd_decoder.h"
#include "io/error.h"
#include "io/printable.h"

namespace etmprof {
namespace {

std::string ElementText(const ocsd_generic_trace_elem& element, const Owner& owner) {
  if (element.elem_type == OCSD_GEN_TRC_ELEM_ADDR_NACC && owner.binary) {
    return fmt::format("no code at {:x} of {}: add it with --symdir",
                       owner.InSection({element.st_addr}), Printable(owner.binary->label().path));
  }
  if (element.elem_type != OCSD_GEN_TRC_ELEM_INSTR_RANGE || !owner.binary) {
    std::array<char, 256> text{};
    ocsd_gen_elem_str(&element, text.data(), text.size());
    return text.data();
  }
  const uint64_t first = owner.InSection({element.st_addr});
  return fmt::format("range {:x}-{:x} {} {}", first,
                     first + element.en_addr - element.st_addr - element.last_instr_sz,
                     element.last_instr_exec && element.last_i_type != OCSD_INSTR_OTHER ? 'E' : 'N',
                     Printable(owner.binary->label().path));
}

}  // namespace

void ListPiece(const Job& job, const Listing& listing) {
  if (!listing.Shows(job.source.cpu)) return;
  const auto print = [&](size_t offset, std::string_view text) {
    listing.print(fmt::format("cpu {} +{:x}: {}", job.source.cpu, offset, text));
  };
  const Bytes bytes = job.piece.bytes;
  constexpr size_t kRow = 16;
  for (size_t at = 0; listing.bytes && at < bytes.size(); at += kRow) {
    print(at, fmt::format("{:02x}",
                          fmt::join(bytes.subspan(at, std::min(kRow, bytes.size() - at)), " ")));
  }
  if (!listing.packets && !listing.ranges) return;
  if (listing.ranges && job.source.unit.uses_return_stack())
    throw Error("its trace uses the return stack, so ranges are not listed. List its packets");

  RecentLayouts layouts;
  Locator locator(job, layouts);
  size_t offset = 0;
  OpenCsdCallbacks callbacks{
      .read_code =
          [&](RuntimeAddress address) {
            const Owner owner = locator.OwnerOf(address, offset);
            const Code* code = listing.ranges && owner.binary ? owner.binary->code() : nullptr;
            return code ? code->From(owner.InSection(address)) : Bytes();
          },
      .on_packet =
          [&](const Packet& packet) {
            offset = packet.offset;
            if (packet.context) locator.SetContext(*packet.context);
          },
      .on_element =
          [&](const ocsd_generic_trace_elem& element, size_t at) {
            if (listing.ranges)
              print(at, ElementText(element, locator.OwnerOf({element.st_addr}, offset)));
          },
      .on_failure = [&] { print(offset, "damaged: skipping to the next sync point"); }};
  if (listing.packets) callbacks.on_packet_text = print;
  RunOpenCsd(job.source.unit, bytes, callbacks);
}

}  // namespace etmprof
