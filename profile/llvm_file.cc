#include "profile/llvm_file.h"

#include <llvm/IR/LLVMContext.h>
#include <llvm/ProfileData/SampleProfReader.h>
#include <llvm/Support/VirtualFileSystem.h>

#include "io/error.h"

namespace etmprof {
namespace {

namespace sample = llvm::sampleprof;

// Otherwise LLVM prints its complaint and exits.
struct Silence : llvm::DiagnosticHandler {
  bool handleDiagnostics(const llvm::DiagnosticInfo&) override { return true; }
};

FunctionProfile Convert(const sample::FunctionSamples& in) {
  FunctionProfile out{
      .total = in.getTotalSamples(), .head = in.getHeadSamples(), .checksum = in.getFunctionHash()};
  for (const auto& [at, record] : in.getBodySamples()) {
    FunctionProfile::Line& line = out.lines[{at.LineOffset, at.Discriminator}];
    line.count = record.getSamples();
    for (const auto& [callee, count] : record.getCallTargets())
      line.call_targets[callee.str()] = count;
  }
  for (const auto& [at, callees] : in.getCallsiteSamples()) {
    for (const auto& [name, callee] : callees)
      out.inlined[{{at.LineOffset, at.Discriminator}, name.str()}] = Convert(callee);
  }
  return out;
}

}  // namespace

void WithLlvmReader(Bytes profile, const std::function<void(sample::SampleProfileReader&)>& use) {
  llvm::LLVMContext context;
  context.setDiagnosticHandler(std::make_unique<Silence>());
  auto buffer = llvm::MemoryBuffer::getMemBufferCopy(AsText(profile));
  auto reader =
      sample::SampleProfileReader::create(buffer, context, *llvm::vfs::getRealFileSystem());
  if (const std::error_code error = reader ? (*reader)->read() : reader.getError()) {
    throw Error(
        "cannot be read as an LLVM sample profile ({}). Write one with `etmprof profile --format "
        "llvm`",
        error.message());
  }
  use(**reader);
}

SourceProfile ReadLlvmProfile(Bytes profile) {
  SourceProfile read;
  WithLlvmReader(profile, [&](sample::SampleProfileReader& reader) {
    read.is_probe_based = reader.profileIsProbeBased();
    for (const auto& entry : reader.getProfiles())
      read.functions[entry.second.getFunction().str()].Add(Convert(entry.second));
  });
  return read;
}

}  // namespace etmprof
