// LLVM would inflate every section, for each thread that reads the file, and it no longer knows
// GNU's older form, .zdebug_*. So the few that are needed are inflated once, into a new ELF image.
#include "binary/debug_sections.h"

#include <llvm/Object/Decompressor.h>
#include <llvm/Object/ELFObjectFile.h>
#include <llvm/Support/Compression.h>

#include <algorithm>
#include <cstring>

#include "io/byte_reader.h"
#include "io/compression.h"
#include "io/worker_pool.h"

namespace etmprof {
namespace {

namespace elf = llvm::ELF;
using llvm::StringRef;

constexpr StringRef kGnuPrefix = ".zdebug_";

bool IsUnused(StringRef name) {
  constexpr std::array kUnused = {"debug_loc", "debug_mac",     "debug_names", "debug_frame",
                                  "debug_pub", "debug_gnu_pub", "debug_types", "debug_aranges"};
  return std::ranges::any_of(kUnused, [&](const char* part) { return name.contains(part); });
}

// One section, on its way to the image.
struct Content {
  StringRef name;
  uint64_t size;
  std::function<llvm::Error(uint8_t* to)> write;
  uint64_t position = 0;
};

Content ContentOf(StringRef name, StringRef bytes, bool is_compressed, bool is_wide) {
  if (is_compressed) {
    auto source = llvm::object::Decompressor::create(name, bytes, true, is_wide);
    if (!source) throw Error("{}: {}", name.str(), llvm::toString(source.takeError()));
    const uint64_t size = source->getDecompressedSize();
    return {name, size, [size, source = *source](uint8_t* to) mutable {
              return source.decompress({to, size});
            }};
  }
  if (name.starts_with(kGnuPrefix) && bytes.consume_front("ZLIB")) {
    ByteReader reader(AsBytes(bytes), "a compressed section");
    size_t size = llvm::byteswap(reader.U64());
    return {name, size, [size, rest = reader.rest()](uint8_t* to) mutable {
              return llvm::compression::zlib::decompress({rest.data(), rest.size()}, to, size);
            }};
  }
  return {name, bytes.size(), [bytes](uint8_t* to) {
            std::ranges::copy(bytes, to);
            return llvm::Error::success();
          }};
}

void WriteAll(std::vector<Content> contents, uint8_t* image, size_t threads) {
  std::ranges::stable_sort(contents, std::greater(), &Content::size);
  constexpr size_t kLargeSections = 3;
  WorkerPool pool(std::min(threads, kLargeSections));
  for (const Content& content : contents) {
    pool.Submit([&content, image](size_t) {
      if (llvm::Error error = content.write(image + content.position))
        throw Error("{}: {}", content.name.str(), llvm::toString(std::move(error)));
    });
  }
  pool.Finish();
}

template <class Format>
std::string PlainImage(const llvm::object::ELFFile<Format>& file, size_t threads) {
  const auto checked = [](auto expected) {
    if (!expected) throw Error("{}", llvm::toString(expected.takeError()));
    return *expected;
  };
  const auto originals = checked(file.sections());
  const StringRef old_names = checked(file.getSectionStringTable(originals));
  std::string names = old_names.str();
  std::vector sections(originals.begin(), originals.end());
  typename Format::Ehdr header = file.getHeader();
  header.e_phnum = 0;
  header.e_shoff = llvm::alignTo(sizeof header, 8);
  uint64_t size = header.e_shoff + sections.size() * sizeof sections[0];

  InflationBudget budget = InflationBudget::ForDebugInfo(file.getBufSize());
  std::vector<Content> contents;
  typename Format::Shdr* names_section = nullptr;
  for (auto& section : std::span(sections).subspan(1)) {
    const StringRef name = checked(file.getSectionName(section, old_names));
    if (section.sh_type == elf::SHT_NOBITS || (section.sh_flags & elf::SHF_ALLOC) ||
        IsUnused(name)) {
      section.sh_type = elf::SHT_NOBITS;
      section.sh_flags = section.sh_flags & ~uint64_t{elf::SHF_COMPRESSED};
      continue;
    }
    const StringRef bytes = llvm::toStringRef(checked(file.getSectionContents(section)));
    if (bytes.data() == old_names.data() && !bytes.empty()) {
      names_section = &section;
      continue;
    }
    Content& content = contents.emplace_back(
        ContentOf(name, bytes, section.sh_flags & elf::SHF_COMPRESSED, Format::Is64Bits));
    budget.Spend(content.size);
    section.sh_offset = content.position = llvm::alignTo(size, 8);
    section.sh_size = content.size;
    section.sh_flags = section.sh_flags & ~uint64_t{elf::SHF_COMPRESSED};
    size = content.position + content.size;
    if (name.starts_with(kGnuPrefix)) {
      section.sh_name = names.size();
      names.append("." + name.drop_front(2).str()).push_back('\0');
    }
  }
  if (!names_section) throw Error("its sections have no names");
  names_section->sh_offset = size;
  names_section->sh_size = names.size();

  std::string image(size + names.size(), '\0');
  std::memcpy(image.data(), &header, sizeof header);
  std::memcpy(&image[header.e_shoff], sections.data(), sections.size() * sizeof sections[0]);
  std::ranges::copy(names, &image[size]);
  WriteAll(std::move(contents), reinterpret_cast<uint8_t*>(image.data()), threads);
  return image;
}

bool IsCompressed(const llvm::object::SectionRef& section) {
  return section.isCompressed() ||
         llvm::expectedToOptional(section.getName()).value_or("").starts_with(kGnuPrefix);
}

}  // namespace

std::shared_ptr<const ElfFile> WithPlainDebugSections(std::shared_ptr<const ElfFile> file,
                                                      size_t threads) {
  if (!file || !llvm::any_of(file->object().sections(), IsCompressed)) return file;
  const auto* wide = llvm::dyn_cast<llvm::object::ELF64LEObjectFile>(&file->object());
  const auto* narrow = llvm::dyn_cast<llvm::object::ELF32LEObjectFile>(&file->object());
  if (!wide && !narrow) return file;
  try {
    std::string image =
        wide ? PlainImage(wide->getELFFile(), threads) : PlainImage(narrow->getELFFile(), threads);
    if (auto plain = ElfFile::Open(file->path(), SharedBytes::Own(std::move(image)))) return plain;
    throw Error("its symbol tables are damaged");
  } catch (const Error& error) {
    throw Error("has debug info that cannot be inflated, in {} ({}). Copy that file again",
                file->path(), error.what());
  }
}

}  // namespace etmprof
