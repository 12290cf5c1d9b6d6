#include "kernel/tuning/kernel_generator.hpp"

#include <random>
#include <string_view>
#include <vector>

namespace pdlb::test {
namespace {

using Choices = std::vector<std::string_view>;

/// Expands a grammar, in which `$` and a letter stand for one of that letter's choices.
class Generator {
public:
    explicit Generator(std::uint32_t seed)
        : random_(seed), has_loose_products_(seed % 3 == 2), has_other_hazards_(seed % 6 == 3) {}

    std::string expand(std::string_view pattern, int depth = 0) {
        std::string text;
        for (std::size_t at = 0; at < pattern.size(); ++at) {
            if (pattern[at] != '$') {
                text += pattern[at];
                continue;
            }
            const char symbol = pattern[++at];
            const Choices choices = choices_of(symbol, depth);
            text += expand(choices[random_() % choices.size()], depth + (symbol == 'S' ? 1 : 0));
        }
        return text;
    }

private:
    Choices choices_of(char symbol, int depth) {
        constexpr int deepest = 3;
        switch (symbol) {
            case 'U':  // A small count. It is the same for all work-items, unless a statement has made it differ.
                return {"passes", "passes", "3", "none", "(passes - 1)", "(int)(u & 3)", "j", "1"};
            case 'D':  // A small count that differs along one axis, or both.
                return {"(x % 3)", "(y & 3)", "(int)(keys[me] % 4)", "(int)(get_global_id(0) / 16)"};
            case 'I':
                return {"u",
                        "w",
                        "j",
                        "me",
                        "$U",
                        "$D",
                        "keys[AT($I)]",
                        "counts[me]",
                        "pair.key",
                        "(uint)width",
                        "(uint)get_global_size(0)",
                        "(uint)get_global_size(1)",
                        "scramble($I)",
                        "(w / passes)"};
            case 'R':  // A number of about 1, so that products neither overflow nor vanish.
                return {"in[me]", "in[AT($I)]", "in[AT(y * width + j)]", "in[AT(j * width + x)]",
                        "in[j]",  "scale",      "fetch(in, $I)"};
            case 'V':
                return {"f", "g", "sums[me]", "v.y", "pair.value"};
            case 'L':
                return {"$R", "$V"};
            case 'F':  // Every compiler rounds it alike.
                return {"$L",
                        "$L - $R",
                        "$L * $R + $L",
                        "$L - $R * $L",
                        "AXPY($R, $L, $L)",
                        "$L + (float)($I & 7)",
                        "fma($L, $R, $L)",
                        "($C ? $L : $L)",
                        "0.3f * $L + $R",
                        "fabs($L)"};
            case 'P':  // So it does here, if no sum follows.
                return {"$L * $R", "$L / $R", "$L * $R + $L * $R", "sqrt(fabs($L))", "$L / 3.0f", "$L / (float)height"};
            case 'C':
                return {"$U > 2", "x < width", "y < height", "$D == 1", "($I & 1)", "$L < $L", "x < width && y > 0"};
            case 'E':  // The start of a kernel.
                return {"",
                        "if (x >= width || y >= height) return;",
                        "if (x < width && y < height)",
                        "if (x >= width) return; if (y < height)",
                        "if (passes < none) return;",
                        "if (keys[me] % 16 != 0)",
                        "in += y; if (x >= width) { sums[me] = scale; } else"};
            case 'A':  // An update of a sum in a buffer.
                return {"sums[me] += $R * $R;", "sums[me] = sums[me] * $R + $R;", "counts[me] += $I;",
                        "sums[me] -= $R; counts[me] ^= $I;"};
            case 'H':
                return hazards();
            default:
                if ((has_loose_products_ || has_other_hazards_) && random_() % 4 == 0) return hazards();
                return depth >= deepest || random_() % 2 == 0 ? simple_statements() : compound_statements();
        }
    }

    static Choices simple_statements() {
        return {"$V = $F;",
                "$V += $R * $R;",
                "$A",
                "$A",
                "out[me * 8 + ($I & 3)] = $P;",
                "u = u * 5 + $U;",
                "w = w * 3 + $I;",
                "w += u++;",
                "pair.key += $I;",
                "v += (float4)($R);",
                "w += (int)($R * 1e9f) + convert_uchar_sat($R * 200);",
                "bump(&g, $R);",
                "bump_global(sums + me, $R);",
                "v = v.yzwx * $R + vload4(AT($I) / 4, in);",
                "passes = (passes + $U) % 5 + 1;",
                "scale = $R;",
                "{ uint a = $I, b = 7, c = b + $I; w += a * b + c; }",
                "{ uint a = u + $D, u = 3; w += a * u; }",
                "{ uint t[2] = {w, $I}; t[1] += u; w = t[0] ^ t[1]; }"};
    }

    static Choices compound_statements() {
        return {"for (int j = 0, end = $U; j < end; ++j) { $A $S }",
                "for (int j = 0; j < height; j += 4) { $A }",
                "for (int j = 0; j < none; ++j) { $A }",
                "for (int j = 0; j < 3; ++j) { $S $S }",
                "\n#pragma unroll 2\nfor (int j = 0; j < height; ++j) $V += $R * $R;",
                "for (int j = $D; j < 4; ++j) { $A $S }",
                "for (int j = 0; j < 4; ++j) { if ($C) continue; $S if ($C) break; }",
                "{ int left = $U; while (left-- > 0) { $S } }",
                "if ($C) { $S $S }",
                "if ($U > 2) { $S } else { $S }",
                "if ($C) { $S } else { $S }",
                "if (height < $U * 3) { out[me * 8] = f; return; }",
                "switch ($I & 3) { case 0: { $S } case 1: { $S } break; default: ++w; }",
                "{ float outer = $F; float f = outer; $S g += f; }",
                "{ int j = $D; $S }"};
    }

    /// Statements in which a compiler may round otherwise once it sees more.
    Choices hazards() const {
        if (has_loose_products_) {
            return {"sums[me] = $R * $R; out[me * 8 + 1] = $L; sums[me] += $R;",
                    "{ float t = $R * $R; sums[me] = t; out[me * 8 + 2] = $R; sums[me] = t + $R; }",
                    "{ float t = scale * in[j]; f += t; }",
                    "sums[me] *= $R;",
                    "$V = $P;",
                    "for (int j = 0; j < passes; ++j) { sums[me] *= $R; counts[me] += j; sums[me] += $R; }"};
        }
        return {"sums[me] = 3.0f; counts[me] += w; out[me * 8 + 3] = $R / sums[me];",
                "out[me * 8 + 3] = $R / (float)(passes + 2);",
                "f += (float)(x % 4) * 0.1f;",
                "out[me * 8 + 2] = pown($R, passes + height);",
                "out[me * 8 + 1] = $R / sqrt(fabs($R));",
                "out[me * 8 + 1] = exp($R);",
                "w += (uchar)($R * 1000);",
                "out[me * 8 + 2] = mad(scale, in[j], $R);"};
    }

    std::mt19937 random_;
    const bool has_loose_products_;
    const bool has_other_hazards_;
};

}  // namespace

std::string program_with(const std::string& body) {
    return R"(
#define AT(index) ((uint)(index) % 512)
#define AXPY(a, x, y) ((a) * (x) + (y))
typedef struct { uint key; float value; } Pair;
uint scramble(uint key) { return key * 2654435761u >> 7; }
float fetch(global const float* from, uint index) { return from[AT(index)]; }
void bump(float* to, float by) { *to += by; }
void bump_global(global float* to, float by) { *to += by; }
kernel void k(global float* out, global float* sums, global const float* in, global uint* counts, global uint* keys,
              int width, int height, int passes, int none, float scale) {
const int x = get_global_id(0), y = get_global_id(1);
const int me = y * get_global_size(0) + x;
)" + body + "\n}\n";
}

std::string generate_body(std::uint32_t seed) {
    return Generator(seed).expand(R"($E {
int j = 2;
uint u = passes, w = keys[me];
float f = in[me], g = scale;
float4 v = vload4(x, in);
Pair pair = {w, in[y]};
$S
$S
for (int j = 0; j < passes + none && j < 6; ++j) { $A }
$S
$S
$S
vstore4((float4)(f, g, v.y, pair.value), me * 2 + 1, out);
counts[me] += u + w + pair.key;
})");
}

}  // namespace pdlb::test
