#include "pipeline/write_lists.h"

#include "branchlist/blist_file.h"
#include "branchlist/simpleperf_writer.h"
#include "io/error.h"
#include "pipeline/checks.h"
#include "pipeline/output_names.h"
#include "resolve/simpleperf_addresses.h"

namespace etmprof {

namespace fs = std::filesystem;

namespace {

// The names of the inputs that are lists in the output folder.
std::set<fs::path> ReplacedLists(const Destinations& destinations) {
  std::set<fs::path> names;
  for (const NamedInput& input : destinations.inputs()) {
    if (destinations.Replaces(input.path)) names.insert(fs::path(input.path).filename());
  }
  return names;
}

// Merging the files gives the sum again, so the ledger goes into only one of them.
WrittenLists AddEachBuild(BranchList sum, Pipeline& pipeline) {
  Destinations& destinations = pipeline.destinations();
  const fs::path folder = pipeline.request().output;
  std::map<std::string, BranchList> builds;
  for (Section& section : sum.TakeSections()) {
    BranchList& build = builds[BuildKey(section.label)];
    build.Add(std::move(section));
  }
  WrittenLists written{.lists = builds.size()};
  std::set<fs::path> replaced = ReplacedLists(destinations), targets;
  const auto add = [&](const fs::path& path, const BranchList& list) {
    std::string content = SerializeBlist(list);
    written.bytes += content.size();
    destinations.Add(path, std::move(content));
    targets.insert(RealPath(path));
    replaced.erase(path.filename());
  };
  if (pipeline.request().is_partial) {
    add(folder / "ledger.blist", sum);
  } else {
    builds.begin()->second.ledger = sum.ledger;
  }
  ListNames names(folder);
  for (const auto& [key, build] : builds) add(names.For(build.sections().begin()->label), build);

  const auto& warn = pipeline.observer().on_warning;
  for (const auto& [key, path] : names.unused()) {
    if (!replaced.erase(path.filename())) {
      warn(fmt::format("{} is from an earlier run, and was left as it is", path.string()));
    } else if (!targets.contains(RealPath(path))) {  // It may be behind a link.
      destinations.Remove(path);
      written.removed.push_back(path);
    }
  }
  for (const fs::path& name : replaced) {
    warn(
        fmt::format("{} is now part of the other lists in its folder. Move it away, or "
                    "merging the folder will count it twice",
                    (folder / name).string()));
  }
  return written;
}

}  // namespace

WrittenLists WriteLists(BranchList sum, Pipeline& pipeline) {
  WrittenLists written;
  if (const std::string& output = pipeline.request().output; IsFolderOutput(output)) {
    written = AddEachBuild(std::move(sum), pipeline);
  } else {
    std::string content = SerializeBlist(sum);
    written.bytes = content.size();
    pipeline.destinations().Add(output, std::move(content));
  }
  pipeline.destinations().Commit();
  return written;
}

void WriteSimpleperfList(BranchList sum, bool compress, Pipeline& pipeline) {
  std::vector<std::string> refusals, missing;
  for (Section& section : sum.TakeSections()) {
    if (!section.HasTrace()) continue;
    try {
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
  pipeline.destinations().Add(pipeline.request().output, SerializeSimpleperfList(sum, compress));
  pipeline.destinations().Commit();
}

}  // namespace etmprof
