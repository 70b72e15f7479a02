#include "symbolize/llvm_profile_file.h"

#include <llvm/IR/DiagnosticHandler.h>
#include <llvm/IR/LLVMContext.h>
#include <llvm/ProfileData/SampleProfReader.h>
#include <llvm/Support/VirtualFileSystem.h>

#include "io/error.h"

namespace etmprof {
namespace {

// Otherwise LLVM prints its complaint and exits.
struct Silence : llvm::DiagnosticHandler {
  bool handleDiagnostics(const llvm::DiagnosticInfo&) override { return true; }
};

}  // namespace

void ReadLlvmProfile(Bytes profile,
                     const std::function<void(llvm::sampleprof::SampleProfileReader&)>& use) {
  llvm::LLVMContext context;
  context.setDiagnosticHandler(std::make_unique<Silence>());
  auto buffer = llvm::MemoryBuffer::getMemBufferCopy(AsText(profile));
  auto reader = llvm::sampleprof::SampleProfileReader::create(buffer, context,
                                                              *llvm::vfs::getRealFileSystem());
  if (const std::error_code error = reader ? (*reader)->read() : reader.getError())
    throw Error(
        "cannot be read as an LLVM sample profile ({}). Write one with `etmprof profile --format "
        "llvm`",
        error.message());
  use(**reader);
}

}  // namespace etmprof
