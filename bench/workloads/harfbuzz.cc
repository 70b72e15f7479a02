// usage: harfbuzz FOLDER FIRST_LINE LINES ROUNDS. Shapes English and Persian text in three fonts.
#include <cstdio>
#include <cstdlib>
#include <string>

#include "hb.h"

namespace {

unsigned Shape(const std::string& font_file, const std::string& text_file, int first, int lines) {
  hb_blob_t* blob = hb_blob_create_from_file_or_fail(font_file.c_str());
  std::FILE* text = std::fopen(text_file.c_str(), "r");
  if (!blob || !text) std::exit(1);
  hb_face_t* face = hb_face_create(blob, 0);
  hb_font_t* font = hb_font_create(face);
  hb_buffer_t* buffer = hb_buffer_create();
  unsigned digest = 0;
  char line[4096];
  for (int number = 0; number < first + lines && std::fgets(line, sizeof line, text); ++number) {
    if (number < first) continue;
    hb_buffer_clear_contents(buffer);
    hb_buffer_add_utf8(buffer, line, -1, 0, -1);
    hb_buffer_guess_segment_properties(buffer);
    hb_shape(font, buffer, nullptr, 0);
    unsigned glyphs = 0;
    const hb_glyph_position_t* places = hb_buffer_get_glyph_positions(buffer, &glyphs);
    for (unsigned i = 0; i < glyphs; ++i) digest = digest * 31 + places[i].x_advance;
  }
  hb_buffer_destroy(buffer);
  hb_font_destroy(font);
  hb_face_destroy(face);
  hb_blob_destroy(blob);
  std::fclose(text);
  return digest;
}

}  // namespace

int main(int, char** argv) {
  const std::string folder = argv[1], fonts = folder + "/fonts/";
  const std::string english = folder + "/texts/en-thelittleprince.txt",
                    persian = folder + "/texts/fa-thelittleprince.txt";
  const int first = std::atoi(argv[2]), lines = std::atoi(argv[3]);
  unsigned digest = 0;
  for (int round = std::atoi(argv[4]); round > 0; --round) {
    digest += Shape(fonts + "Roboto-Regular.ttf", english, first, 4 * lines);
    digest += Shape(fonts + "Amiri-Regular.ttf", persian, first, lines);
    digest += Shape(fonts + "NotoNastaliqUrdu-Regular.ttf", persian, first, lines / 2);
  }
  std::printf("%u\n", digest);
}
