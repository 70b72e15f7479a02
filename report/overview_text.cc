#include "report/overview_text.h"

#include <fmt/format.h>

#include "io/printable.h"
#include "report/distinct_names.h"
#include "report/summary.h"
#include "report/wording.h"

namespace etmprof {
namespace {

std::string Size(uint64_t bytes) {
  return bytes < 10240 ? Quantity(bytes, "bytes") : Grouped((bytes + 512) / 1024) + " KiB";
}

class Writer {
 public:
  Writer(const Overview& overview, size_t rows, const Colours& colours)
      : overview_(overview), rows_(rows), colours_(colours) {}

  std::string Run(const BranchList& list, const std::optional<Sampling>& sampling) {
    shows_coverage_ = !list.IsOnlySampled();
    Line("{} from {}.",
         colours_.Paint(Colour::kBold, Quantity(overview_.instructions, "instructions")),
         Quantity(list.totals.recordings, "recordings"));
    if (!overview_.working_set.empty()) {
      Line("90% of them are in {} of code, 99% in {}{}.", Size(overview_.BytesFor(0.9)),
           Size(overview_.BytesFor(0.99)),
           list.HasSamples() ? "" : " and all in " + Size(overview_.BytesFor(1)));
    }
    if (list.HasSamples()) text_ += kEstimateNote;
    if (sampling) Line("{}", sampling->Verdict());
    if (list.IsEmulated()) text_ += kEmulatedNote;
    if (list.TotalLosses()[Loss::kMissingBinary])
      Line("Binaries that were not found are in none of these shares: see Trust, below.");
    Binaries();
    Functions();
    IndirectCalls();
    if (sampling) Mispredicted(*sampling);
    Heading("Trust", "");
    for (const Overview::Binary& binary : FirstOf(overview_.binaries, rows_)) {
      const ExaminedBinary& examined = *binary.examined;
      if (!examined.problem.empty())
        Line("{}", Printable(examined.section.label.path + " " + examined.problem + "."));
    }
    return text_ + LossText(list);
  }

 private:
  template <class... Args>
  void Line(fmt::format_string<Args...> format, Args&&... args) {
    text_ += fmt::format(format, std::forward<Args>(args)...) + "\n";
  }
  void Heading(std::string_view title, std::string_view columns) {
    Line("\n{}", colours_.Paint(Colour::kBold, title));
    if (!columns.empty()) Line("{}", colours_.Paint(Colour::kDim, columns));
  }
  void More(size_t size) {
    if (size > rows_) Line("{}", colours_.Paint(Colour::kDim, AndMore(size - rows_)));
  }
  std::string Share(uint64_t instructions) const {
    return colours_.Paint(Colour::kCyan, Percent(instructions, overview_.instructions));
  }
  std::string Covered(std::string_view cell) const {
    return shows_coverage_ ? fmt::format("{:>9}", cell) : "";
  }
  std::string Covered(const ExaminedBinary& binary, uint64_t covered, uint64_t bytes) const {
    return Covered(Percent(covered, binary.section.HasSamples() ? 0 : bytes));
  }
  std::string In(size_t binary) const {
    return colours_.Paint(Colour::kDim, Printable(overview_.binaries[binary].examined->FileName()));
  }

  void Binaries() {
    Heading("Binaries", " share     instructions" + Covered("covered") + "  path");
    for (const auto& [examined, code_bytes, covered_bytes] : FirstOf(overview_.binaries, rows_)) {
      const SectionLabel& label = examined->section.label;
      const uint64_t paths = examined->section.losses[Loss::kMissingBinary];
      Line("{} {:>16}{}  {} {}", paths ? "     ?" : Share(examined->instructions),
           paths ? Quantity(paths, "paths") : Grouped(examined->instructions),
           Covered(*examined, covered_bytes, code_bytes), Printable(label.path),
           colours_.Paint(Colour::kDim, label.build_id.substr(0, 8)));
    }
    More(overview_.binaries.size());
  }

  void Functions() {
    Heading("Hottest functions",
            " share     instructions" + Covered("covered") + "         calls  function");
    const auto names = DistinctNamesOf(FirstOf(overview_.functions, rows_));
    for (size_t i = 0; i < names.size(); ++i) {
      const Overview::Function& function = overview_.functions[i];
      Line("{} {:>16}{} {:>13}  {}  {}", Share(function.instructions),
           Grouped(function.instructions),
           Covered(*overview_.binaries[function.binary].examined, function.covered_bytes,
                   function.symbol ? function.symbol->size : 0),
           function.symbol ? Grouped(function.calls) : "-", names[i], In(function.binary));
    }
    More(overview_.functions.size());
  }

  void IndirectCalls() {
    if (overview_.indirect_calls.empty()) return;
    Heading("Hottest indirect calls", "");
    for (const Overview::IndirectCall& call : FirstOf(overview_.indirect_calls, (rows_ + 2) / 3)) {
      Line("{} at {:x} in {}  {}", Quantity(call.count, "calls"), call.address.value,
           ShortName(call.caller), In(call.binary));
      const auto names = DistinctNamesOf(FirstOf(call.targets, 3));
      for (size_t i = 0; i < names.size(); ++i)
        Line("  {}  {}", colours_.Paint(Colour::kCyan, Percent(call.targets[i].count, call.count)),
             names[i]);
    }
  }

  void Mispredicted(const Sampling& sampling) {
    if (sampling.mispredicted.empty()) return;
    Heading("Most mispredicted branches", "  mispredictions    rate   address  function");
    for (const Sampling::Mispredicted& branch : FirstOf(sampling.mispredicted, (rows_ + 1) / 2)) {
      Line("{:>16}  {} {:>9x}  {}  {}", Grouped(branch.mispredictions),
           colours_.Paint(Colour::kCyan, Percent(branch.mispredictions, branch.executions)),
           branch.address.value, ShortName(branch.function), In(branch.binary));
    }
  }

  const Overview& overview_;
  const size_t rows_;
  const Colours& colours_;
  bool shows_coverage_ = true;  // Code with no sample may still have run.
  std::string text_;
};

// `function` is the busiest host, if what is annotated was inlined.
std::string AnnotationHeading(const Overview::Function& function, const Annotation& annotation,
                              const Colours& colours) {
  if (!annotation.inlined.empty()) {
    return fmt::format("{}\nThe copies that were inlined, as into {}",
                       colours.Paint(Colour::kBold, Printable(Demangled(annotation.inlined))),
                       ShortName(function.name));
  }
  return fmt::format("{}\n{}, {}", colours.Paint(Colour::kBold, Printable(function.name)),
                     Quantity(function.instructions, "instructions"),
                     Quantity(function.calls, "calls"));
}

}  // namespace

std::string OverviewText(const Overview& overview, const BranchList& list, size_t rows,
                         const Colours& colours, const std::optional<Sampling>& sampling) {
  return Writer(overview, rows, colours).Run(list, sampling);
}

std::string AnnotationsText(const Overview& overview, bool as_source, const Colours& colours) {
  std::string text;
  for (const auto& [index, annotation] : overview.annotations) {
    const Overview::Function& function = overview.functions[index];
    const auto& rows = as_source ? annotation.source : annotation.instructions;
    text += fmt::format(
        "{}{}, in {}\n", text.empty() ? "" : "\n", AnnotationHeading(function, annotation, colours),
        Printable(as_source ? annotation.source_file
                            : overview.binaries[function.binary].examined->section.label.path));
    text += colours.Paint(Colour::kDim, fmt::format("{:>15}  taken {:>8}", "count",
                                                    as_source ? "line" : "address")) +
            "\n";
    uint64_t most = 0;
    for (const Annotation::Line& row : rows) most = std::max(most, row.count.value_or(0));
    for (const Annotation::Line& row : rows) {
      const std::optional<uint64_t> count = row.count;
      const std::optional<double> taken = row.TakenShare();
      const std::string line = fmt::format(
          "{:>15} {:6} {:>8}  {}", count ? Grouped(*count) : "", taken ? Percent(*taken, 1) : "",
          as_source ? std::to_string(row.place) : fmt::format("{:x}", row.place),
          Printable(row.TextWithCallee()));
      text += (count == 0         ? colours.Paint(Colour::kDim, line)
               : count > most / 2 ? colours.Paint(Colour::kRed, line)
                                  : line) +
              "\n";
    }
  }
  return text;
}

}  // namespace etmprof
