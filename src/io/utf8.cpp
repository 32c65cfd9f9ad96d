#include "io/utf8.h"

#include <string_view>

namespace warpbio {
namespace {

// False if the bytes are not UTF-8.
bool decode(std::string_view text, std::u32string& codes) {
  for (std::size_t i = 0; i < text.size();) {
    const unsigned lead = static_cast<unsigned char>(text[i++]);
    if (lead >= 0x80 && (lead < 0xC2 || lead > 0xF4)) return false;
    const int extra = lead < 0x80 ? 0 : lead < 0xE0 ? 1 : lead < 0xF0 ? 2 : 3;
    unsigned code = extra == 0 ? lead : lead & (0x3F >> extra);
    for (int k = 0; k < extra; ++k) {
      if (i == text.size() || (text[i] & 0xC0) != 0x80) return false;
      code = code << 6 | (text[i++] & 0x3F);
    }
    constexpr unsigned kSmallest[] = {0, 0x80, 0x800, 0x10000};
    if (code < kSmallest[extra] || code > 0x10FFFF || code >> 11 == 0x1B) return false;
    codes += code == 0xFFFE || code == 0xFFFF ? 0xFFFD : code;  // R takes these two for invalid
  }
  return true;
}

std::u32string from_windows_1252(std::string_view text) {
  // Bytes 0x80 to 0x9F; all others are their own code points.
  constexpr char16_t kMoved[] = {0x20AC, 0x81,   0x201A, 0x192,  0x201E, 0x2026, 0x2020, 0x2021,
                                 0x2C6,  0x2030, 0x160,  0x2039, 0x152,  0x8D,   0x17D,  0x8F,
                                 0x90,   0x2018, 0x2019, 0x201C, 0x201D, 0x2022, 0x2013, 0x2014,
                                 0x2DC,  0x2122, 0x161,  0x203A, 0x153,  0x9D,   0x17E,  0x178};
  std::u32string codes;
  for (const unsigned char byte : text) codes += byte >> 5 == 4 ? kMoved[byte - 0x80] : byte;
  return codes;
}

// Unicode's canonical compositions in the Latin, Vietnamese, Greek and Cyrillic alphabets. For each
// combining mark, every letter is followed by its form with that mark.
constexpr struct {
  char32_t mark;
  std::u16string_view pairs;
} kCompositions[] = {
    {0x300, u"AÀEÈIÌOÒUÙaàeèiìoòuùÜǛüǜNǸnǹЕЀИЍеѐиѝÂẦâầĂẰăằÊỀêềÔỒôồƠỜơờƯỪưừYỲyỳ"},
    {0x301,
     u"AÁEÉIÍOÓUÚYÝaáeéiíoóuúyýCĆcćLĹlĺNŃnńRŔrŕSŚsśZŹzźÜǗüǘGǴgǵÅǺåǻÆǼæǽØǾøǿΑΆΕΈΗΉΙΊ"
     u"ΟΌΥΎΩΏϊΐαάεέηήιίϋΰοόυύωώГЃКЌгѓкќÂẤâấĂẮăắÊẾêếÔỐôốƠỚơớƯỨưứ"},
    {0x302, u"AÂEÊIÎOÔUÛaâeêiîoôuûCĈcĉGĜgĝHĤhĥJĴjĵSŜsŝWŴwŵYŶyŷẠẬạậẸỆẹệỌỘọộ"},
    {0x303, u"AÃNÑOÕaãnñoõIĨiĩUŨuũÂẪâẫĂẴăẵEẼeẽÊỄêễÔỖôỗƠỠơỡƯỮưữYỸyỹ"},
    {0x304, u"AĀaāEĒeēIĪiīOŌoōUŪuūÜǕüǖÄǞäǟȦǠȧǡÆǢæǣǪǬǫǭÖȪöȫÕȬõȭȮȰȯȱYȲyȳ"},
    {0x306, u"AĂaăEĔeĕGĞgğIĬiĭOŎoŏUŬuŭУЎИЙийуўẠẶạặ"},
    {0x307, u"CĊcċEĖeėGĠgġIİZŻzżAȦaȧOȮoȯ"},
    {0x308, u"AÄEËIÏOÖUÜaäeëiïoöuüyÿYŸΙΪΥΫιϊυϋЕЁІЇеёії"},
    {0x309, u"AẢaảÂẨâẩĂẲăẳEẺeẻÊỂêểIỈiỉOỎoỏÔỔôổƠỞơởUỦuủƯỬưửYỶyỷ"},
    {0x30A, u"AÅaåUŮuů"},
    {0x30B, u"OŐoőUŰuű"},
    {0x30C, u"CČcčDĎdďEĚeěLĽlľNŇnňRŘrřSŠsšTŤtťZŽzžAǍaǎIǏiǐOǑoǒUǓuǔÜǙüǚGǦgǧKǨkǩƷǮʒǯjǰHȞhȟ"},
    {0x30F, u"AȀaȁEȄeȅIȈiȉOȌoȍRȐrȑUȔuȕ"},
    {0x311, u"AȂaȃEȆeȇIȊiȋOȎoȏRȒrȓUȖuȗ"},
    {0x31B, u"OƠoơUƯuư"},
    {0x323, u"AẠaạEẸeẹIỊiịOỌoọƠỢơợUỤuụƯỰưựYỴyỵ"},
    {0x326, u"SȘsșTȚtț"},
    {0x327, u"CÇcçGĢgģKĶkķLĻlļNŅnņRŖrŗSŞsşTŢtţEȨeȩ"},
    {0x328, u"AĄaąEĘeęIĮiįUŲuųOǪoǫ"},
};

// 0 if the two have no joint form.
char32_t composed(char32_t letter, char32_t mark) {
  if (mark >> 6 != 0x300 >> 6) return 0;
  for (const auto& [known, pairs] : kCompositions) {
    for (std::size_t i = 0; known == mark && i < pairs.size(); i += 2) {
      if (pairs[i] == letter) return pairs[i + 1];
    }
  }
  return 0;
}

}  // namespace

void append_utf8(std::string& text, unsigned code) {
  const int extra = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  constexpr unsigned kLead[] = {0, 0xC0, 0xE0, 0xF0};
  text += static_cast<char>(kLead[extra] | code >> 6 * extra);
  for (int i = extra - 1; i >= 0; --i) text += static_cast<char>(0x80 | (code >> 6 * i & 0x3F));
}

void normalise_text(std::string& line) {
  std::u32string codes;
  if (!decode(line, codes)) codes = from_windows_1252(line);
  line.clear();
  for (std::size_t i = 0; i < codes.size(); ++i) {
    const char32_t joint = i + 1 < codes.size() ? composed(codes[i], codes[i + 1]) : 0;
    if (joint != 0) {
      codes[i + 1] = joint;
    } else {
      append_utf8(line, codes[i]);
    }
  }
}

}  // namespace warpbio
