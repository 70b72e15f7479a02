#include "pipeline/write_lists.h"

#include "branchlist/simpleperf_writer.h"
#include "io/error.h"
#include "pipeline/checks.h"
#include "resolve/simpleperf_addresses.h"
#include "store/list_folder.h"

namespace etmprof {

namespace fs = std::filesystem;

namespace {

// The names of the inputs that are lists in the output folder.
std::set<fs::path> ReplacedLists(const Pipeline& pipeline) {
  std::set<fs::path> names;
  for (const NamedInput& input : pipeline.inputs()) {
    if (pipeline.store().Holds(input.path)) names.insert(fs::path(input.path).filename());
  }
  return names;
}

WrittenLists AddEachBuild(StoredList sum, Pipeline& pipeline) {
  const fs::path& folder = pipeline.store().folder();
  WrittenLists written{.lists = 0};
  std::set<fs::path> replaced = ReplacedLists(pipeline), targets;
  ListNames names(folder);
  for (const auto& [key, build] : SplitByBuild(std::move(sum), pipeline.request().is_partial)) {
    const bool has_build = key != HeldPart::Builds::kTotals;
    const fs::path path = has_build ? names.For(build.label) : folder / "ledger.blist";
    std::string content = SerializeStoredList(build.list);
    written.lists += has_build;
    written.bytes += content.size();
    pipeline.outputs().Add(path, std::move(content));
    targets.insert(RealPath(path));
    replaced.erase(path.filename());
  }

  const auto& warn = pipeline.observer().on_warning;
  for (const auto& [key, path] : names.unused()) {
    if (!replaced.erase(path.filename())) {
      warn(fmt::format("{} is from an earlier run, and was left as it is", path.string()));
    } else if (!targets.contains(RealPath(path))) {  // It may be behind a link.
      pipeline.outputs().Remove(path);
      written.removed.push_back(path);
    }
  }
  for (const fs::path& name : replaced) {
    warn(fmt::format("{} is now part of the other lists in its folder. It can be removed",
                     (folder / name).string()));
  }
  return written;
}

}  // namespace

WrittenLists WriteLists(StoredList sum, Pipeline& pipeline) {
  WrittenLists written;
  if (const std::string& output = pipeline.request().output; IsFolderOutput(output)) {
    written = AddEachBuild(std::move(sum), pipeline);
  } else {
    std::string content = SerializeStoredList(sum);
    written.bytes = content.size();
    pipeline.outputs().Add(output, std::move(content));
  }
  pipeline.outputs().Commit();
  return written;
}

void WriteSimpleperfList(BranchList sum, bool compress, Pipeline& pipeline) {
  std::vector<std::string> refusals, missing;
  for (Section& section : sum.TakeSections()) {
    if (!section.HasTrace()) continue;
    try {
      if (!section.sampled.empty())
        throw Error("has SPE samples, which simpleperf's lists cannot hold. Use `etmprof merge`");
      ToSimpleperfAddresses(section, pipeline.finder());
      if (section.label.kind == AddressKind::kFileOffset) missing.push_back(section.label.path);
      sum.Add(std::move(section));
    } catch (const Error& error) {
      refusals.push_back(Describe(section.label) + " " + error.what());
    }
  }
  ReportRefusals(refusals, sum.sections().size(), pipeline.request(), pipeline.observer());
  std::set<std::string> builds;
  for (const Section& section : sum.sections()) {
    if (section.label.role == Role::kUser && !builds.insert(BuildKey(section.label)).second) {
      throw Error(
          "{} was not found, and only with it can a recording's addresses join a list's. Add it "
          "with --symdir, or use `etmprof merge`",
          Describe(section.label));
    }
  }
  if (!missing.empty()) {
    const std::string problem = fmt::format(
        "{}{} not found, so the list has file offsets in place of ELF addresses. etmprof reads "
        "them "
        "rightly; for simpleperf to, add the binaries with --symdir",
        missing[0],
        missing.size() == 1 ? " was" : fmt::format(" and {} more were", missing.size() - 1));
    if (pipeline.request().demands.every_binary) throw Error("{}", problem);
    pipeline.observer().on_warning(problem);
  }
  pipeline.outputs().Add(pipeline.request().output, SerializeSimpleperfList(sum, compress));
  pipeline.outputs().Commit();
}

}  // namespace etmprof
