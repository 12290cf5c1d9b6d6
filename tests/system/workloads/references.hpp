#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <vector>

namespace pdlb::test {

using Values = std::vector<double>;
/// Buffers' contents, by name.
using NamedValues = std::map<std::string, Values>;

/// What a workload starts from.
struct Problem {
    std::size_t n = 0;
    std::map<std::string, double> params;
    NamedValues inputs;
};

/// The right outputs of each workload, in double precision. Where the mathematics offers another way to them than the
/// kernel's, that way is taken, so that the two cannot share a mistake.
namespace reference {

NamedValues gemm(const Problem& problem);
NamedValues two_mm(const Problem& problem);
NamedValues three_mm(const Problem& problem);
NamedValues syrk(const Problem& problem);
NamedValues syr2k(const Problem& problem);
NamedValues correlation(const Problem& problem);
NamedValues covariance(const Problem& problem);
NamedValues atax(const Problem& problem);
NamedValues bicg(const Problem& problem);
NamedValues mvt(const Problem& problem);
NamedValues gesummv(const Problem& problem);
NamedValues fdtd_2d(const Problem& problem);
NamedValues gramschmidt(const Problem& problem);
NamedValues matrix_multiplication(const Problem& problem);
NamedValues floyd_warshall(const Problem& problem);
NamedValues matrix_transpose(const Problem& problem);
NamedValues dct(const Problem& problem);
NamedValues binomial_option(const Problem& problem);
NamedValues bitonic_sort(const Problem& problem);
NamedValues fast_walsh(const Problem& problem);

}  // namespace reference
}  // namespace pdlb::test
