#include "branchlist/tables.h"

#include <fmt/format.h>

#include <utility>

#include "branchlist/stored_contexts.h"
#include "io/byte_reader.h"
#include "proto/branch_list.pb.h"

namespace etmprof {
namespace {

template <class... Column>
int RowCount(const auto& first, const Column&... others) {
  RequireIntact(((others.size() == first.size()) && ...), "its columns differ in length");
  return first.size();
}

std::string EndText(uint64_t end) {
  if (Branch::IsAddress(end)) return fmt::format("{:x}", end);
  return end == Branch::kOutside ? "outside" : "unknown";
}

Place EndAt(uint64_t end, const PlaceOf& place_of) {
  return Branch::IsAddress(end) ? place_of(end) : Place{nullptr, end};
}

// How a table is stored, loaded, shown and moved.
template <class Table>
struct TableForm;

template <>
struct TableForm<RangeTable> {
  static void Store(const Counts<Range>& ranges, proto::Section& section) {
    proto::Ranges& out = *section.mutable_ranges();
    uint64_t previous = 0;
    for (const auto& [range, count] : ranges) {
      out.add_first_delta(range.first - std::exchange(previous, range.first));
      out.add_length(range.last - range.first);
      out.add_count(count);
    }
  }

  static void Load(const proto::Section& section, Counts<Range>& ranges) {
    const proto::Ranges& in = section.ranges();
    const int rows = RowCount(in.first_delta(), in.length(), in.count());
    ranges.reserve(rows);
    uint64_t first = 0;
    for (int i = 0; i < rows; ++i) {
      first += in.first_delta(i);
      RequireIntact(first + in.length(i) >= first, "a range runs backwards");
      ranges.Add({first, first + in.length(i)}, in.count(i));
    }
  }

  static std::string Text(const Range& range) {
    return fmt::format("range {:x}-{:x}", range.first, range.last);
  }

  static bool Move(const Range& range, uint64_t count, const PlaceOf& place_of) {
    const Place first = place_of(range.first), last = place_of(range.last);
    if (!first.section || first.section != last.section || first.address > last.address)
      return false;
    first.section->ranges.Add({first.address, last.address}, count);
    return true;
  }
};

template <>
struct TableForm<BranchTable> {
  static void Store(const Counts<Branch>& branches, proto::Section& section) {
    proto::Branches& out = *section.mutable_branches();
    uint64_t previous = 0;
    for (const auto& [branch, count] : branches) {
      out.add_from_delta(branch.from - std::exchange(previous, branch.from));
      out.add_distance(static_cast<int64_t>(branch.to - branch.from));
      out.add_count(count);
    }
  }

  static void Load(const proto::Section& section, Counts<Branch>& branches) {
    const proto::Branches& in = section.branches();
    const int rows = RowCount(in.from_delta(), in.distance(), in.count());
    branches.reserve(rows);
    uint64_t from = 0;
    for (int i = 0; i < rows; ++i) {
      from += in.from_delta(i);
      branches.Add({from, from + in.distance(i)}, in.count(i));
    }
  }

  static std::string Text(const Branch& branch) {
    return fmt::format("branch {}->{}", EndText(branch.from), EndText(branch.to));
  }

  static bool Move(const Branch& branch, uint64_t count, const PlaceOf& place_of) {
    CountBranch(EndAt(branch.from, place_of), EndAt(branch.to, place_of), count);
    return true;
  }
};

template <>
struct TableForm<UnresolvedTable> {
  static void Store(const Counts<Path>& paths, proto::Section& section) {
    proto::Paths& out = *section.mutable_paths();
    uint64_t previous = 0;
    for (const auto& [path, count] : paths) {
      out.add_start_delta(path.start - std::exchange(previous, path.start));
      out.add_settings(path.settings.bits());
      out.add_ending(static_cast<proto::Ending>(path.ending));
      out.add_distance(static_cast<int64_t>(path.next - path.start));
      out.add_atom_count(path.atoms.size());
      out.mutable_atoms()->append(AsText(path.atoms.bytes()));
      out.add_count(count);
    }
  }

  static void Load(const proto::Section& section, Counts<Path>& paths) {
    const proto::Paths& in = section.paths();
    const int rows = RowCount(in.start_delta(), in.settings(), in.ending(), in.distance(),
                              in.atom_count(), in.count());
    paths.reserve(rows);
    ByteReader atoms(AsBytes(in.atoms()), "the branch list");
    uint64_t start = 0;
    for (int i = 0; i < rows; ++i) {
      start += in.start_delta(i);
      RequireIntact(in.settings(i) < 8 && proto::Ending_IsValid(in.ending(i)),
                    "a path has unknown settings");
      const uint64_t atom_count = in.atom_count(i);
      RequireIntact(atom_count <= Atoms::kMost, "a path is too long");
      paths.Add({.start = start,
                 .settings = PathSettings::FromBits(in.settings(i)),
                 .ending = static_cast<Ending>(in.ending(i)),
                 .next = start + in.distance(i),
                 .atoms = Atoms(atoms.Take((atom_count + 7) / 8), atom_count)},
                in.count(i));
    }
  }

  static std::string Text(const Path& path) {
    constexpr std::array kSets = {"", " a32", " t32", " a64/a32"};
    std::string atoms = path.atoms.empty() ? "-" : "";
    for (uint32_t i = 0; i < path.atoms.size(); ++i) atoms += path.atoms[i] ? 'E' : 'N';
    const std::array<std::string, 4> endings = {"unknown", EndText(path.next), "outside",
                                                "exception@" + EndText(path.next)};
    return fmt::format("path {:x} {} {}{}{}", path.start, atoms,
                       endings[static_cast<size_t>(path.ending)],
                       kSets[static_cast<size_t>(path.settings.instruction_set)],
                       path.settings.waits_make_atoms ? " waits" : "");
  }

  static bool Move(const Path& original, uint64_t count, const PlaceOf& place_of) {
    const Place start = place_of(original.start),
                next = original.ending == Ending::kGap ? Place() : place_of(original.next);
    if (!start.section) return false;
    Path path = original;
    path.start = start.address;
    if (path.ending == Ending::kAddress && next.section != start.section) {
      path.ending = Ending::kOutside;
      path.next = 0;
      if (path.atoms.EndsTaken()) CountBranch({}, next, count);
    } else if (path.ending != Ending::kGap && next.section == start.section) {
      path.next = path.ending == Ending::kOutside ? 0 : next.address;
    } else if (path.ending == Ending::kException) {  // Perhaps just behind the last instruction.
      path.next += path.start - original.start;
    }
    start.section->paths.Add(std::move(path), count);
    return true;
  }
};

template <>
struct TableForm<MismatchTable> {
  static void Store(const Counts<uint64_t>& mismatches, proto::Section& section) {
    proto::Misfits& out = *section.mutable_misfits();
    uint64_t previous = 0;
    for (const auto& [start, count] : mismatches) {
      out.add_start_delta(start - std::exchange(previous, start));
      out.add_count(count);
    }
  }

  static void Load(const proto::Section& section, Counts<uint64_t>& mismatches) {
    const proto::Misfits& in = section.misfits();
    uint64_t start = 0;
    for (int i = 0, rows = RowCount(in.start_delta(), in.count()); i < rows; ++i) {
      start += in.start_delta(i);
      mismatches.Add(start, in.count(i));
    }
  }

  static std::string Text(uint64_t start) { return fmt::format("misfit {:x}", start); }

  static bool Move(uint64_t start, uint64_t count, const PlaceOf& place_of) {
    if (const Place place = place_of(start); place.section)
      place.section->mismatches.Add(place.address, count);
    return true;
  }
};

template <>
struct TableForm<SampledTable> {
  static void Store(const Counts<SampledBranch>& sampled, proto::Section& section) {
    uint64_t previous = 0;
    for (const auto& [branch, count] : sampled) {
      proto::Branches& out = *section.mutable_sampled()->mutable_branches();
      out.add_from_delta(branch.from - std::exchange(previous, branch.from));
      out.add_distance(static_cast<int64_t>(branch.to - branch.from));
      out.add_count(count);
      section.mutable_sampled()->add_events(branch.is_taken | branch.is_mispredicted << 1);
    }
  }

  static void Load(const proto::Section& section, Counts<SampledBranch>& sampled) {
    const proto::Branches& in = section.sampled().branches();
    const auto& events = section.sampled().events();
    uint64_t from = 0;
    for (int i = 0, rows = RowCount(in.from_delta(), in.distance(), in.count(), events); i < rows;
         ++i) {
      from += in.from_delta(i);
      sampled.Add({from, from + in.distance(i), (events[i] & 1) != 0, (events[i] & 2) != 0},
                  in.count(i));
    }
  }

  static std::string Text(const SampledBranch& branch) {
    return fmt::format("sampled {}->{}{}{}", EndText(branch.from), EndText(branch.to),
                       branch.is_taken ? "" : " not taken",
                       branch.is_mispredicted ? " mispredicted" : "");
  }

  static bool Move(const SampledBranch& branch, uint64_t count, const PlaceOf& place_of) {
    CountSampledBranch(EndAt(branch.from, place_of), EndAt(branch.to, place_of), branch, count);
    return true;
  }
};

void ForEachForm(const auto& visit) {
  ForEachTable([&]<class Table>(Table table) { visit(table, TableForm<Table>()); });
}

}  // namespace

void RequireIntact(bool holds, std::string_view otherwise) {
  if (holds) return;
  throw Error("the branch list is damaged: {}. Copy it again, or decode its recording again",
              otherwise);
}

void RequireBuildId(std::string_view id) {
  RequireIntact(id.size() <= 40 && id.find_first_not_of("0123456789abcdef") == id.npos,
                "a build id is not hexadecimal");
}

void StoreTables(const Section& section, proto::Section& out) {
  if (!section.contexts.empty()) StoreContexts(section.contexts, *out.mutable_contexts());
  ForEachForm([&](auto table, auto form) { form.Store(table.In(section), out); });
}

void LoadTables(const proto::Section& in, Section& section) {
  section.contexts = LoadContexts(in.contexts());
  ForEachForm([&](auto table, auto form) { form.Load(in, table.In(section)); });
}

std::string TablesText(const Section& section) {
  std::string text;
  ForEachForm([&](auto table, auto form) {
    for (const auto& [key, count] : table.In(section))
      text += fmt::format("  {}: {}\n", form.Text(key), count);
  });
  return text + ContextsText(section.contexts);
}

void MoveCounts(Section& from, const PlaceOf& place_of) {
  Section old;
  ForEachTable([&](auto table) { std::swap(table.In(old), table.In(from)); });
  ForEachForm([&](auto table, auto form) {
    const auto rows = std::exchange(table.In(old), {});
    table.In(from).reserve(rows.rows_held());
    for (const auto& [key, count] : rows.Unsettled()) {
      if (!form.Move(key, count, place_of)) from.losses.Add(Loss::kMismatch, count);
    }
  });
}

}  // namespace etmprof
