#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "binary/symbols.h"
#include "symbolize/code/compiler.h"
#include "symbolize/dwarf/debug_files.h"

namespace etmprof {

// One compiled function, as its debug info describes it.
struct DebugFunction {
  // The function itself (the first), or a copy of another that was inlined into it.
  struct Scope {
    std::string_view name;  // A FunctionName::function.
    uint32_t declaration_line = 0;
    uint32_t parent = 0;
    uint32_t call_line = 0;
    uint32_t call_discriminator = 0;
    uint32_t call_column = 0;
    uint32_t call_copy = 0;
    uint32_t call_file = 0;
    uint64_t offset = 0;   // Of its entry in the DWARF.
    bool is_part = false;  // Of its parent: GCC split it off, and then inlined it again.
    // These two are read only for GCC's markers.
    uint32_t declaration_file = 0;
    std::optional<ElfAddress> entry;
  };
  // Instructions that come from one place in the source.
  struct Span {
    ElfAddress first;
    ElfAddress end;
    uint32_t scope;
    uint32_t line;
    uint32_t discriminator;  // As the compiler wrote it, less the two fields below.
    uint32_t column;
    uint32_t file;
    // From GCC 16: how many turns of a loop one turn stands for, and which copy of it this is.
    uint32_t multiplicity = 1, copy = 0;
  };

  // Where a statement begins in GCC's optimised code. statement_counts.h says more.
  struct Marker {
    ElfAddress address;
    uint32_t scope, line, discriminator, column;
  };

  std::vector<Scope> scopes;        // Parents come before their children.
  std::vector<Span> spans;          // In order. They cover all of its code.
  std::vector<Marker> markers;      // In order.
  std::optional<ElfAddress> entry;  // Absent if this is only a part split off from a function.
  Compiler compiler;

  const Span& SpanAt(ElfAddress address) const;
  // Its spans, in stretches with no other code between them.
  std::vector<std::span<const Span>> Stretches() const;
};

struct SourceFile {
  std::string path;  // Empty if it is not known.
  std::string md5;   // Of its content when it was compiled, in hexadecimal. Only clang gives one.
};

// A few are enough to read, and which they are does not depend on the order in which they came.
void KeepFirstProblems(std::set<std::string>& problems);

// Reads DWARF one unit and one function at a time, as they are asked for.
class DebugInfo {
 public:
  // Profiles count lines from a function's declaration, which bare line tables leave out.
  enum class Need { kDeclarations, kNames };
  DebugInfo(DebugFiles files, const Symbols& symbols, Need need = Need::kDeclarations);
  ~DebugInfo();

  // Null if no function that has source lines is there. The answer lives until Forget().
  const DebugFunction* FunctionAt(ElfAddress address);

  // The source file that declares it, or the function that is inlined as that scope.
  const SourceFile& FileOf(const DebugFunction& function, uint32_t scope = 0);
  // For the `file` of one of its spans, or a `call_file`.
  const SourceFile& FileNumbered(const DebugFunction& function, uint32_t number);

  // The addresses of each compilation unit, in order. No two units have one in common.
  struct Interval {
    ElfAddress first, end;
  };
  std::vector<std::vector<Interval>> Units() const;
  // All that start there, whether or not they ran.
  std::vector<const DebugFunction*> FunctionsIn(Interval interval);
  // As after link-time optimisation. Then reading one unit reads others, and those stay.
  bool UnitsReferToEachOther() const;
  // Frees the units and functions that it has read. Names stay valid.
  void Forget();

  // What stood in the way so far, such as a missing .dwo file.
  const std::set<std::string>& problems() const { return problems_; }

 private:
  class Reader;
  std::set<std::string> problems_;
  std::unique_ptr<Reader> reader_;
};

}  // namespace etmprof
