#include "system/workloads/references.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <numbers>

namespace pdlb::test::reference {
namespace {

/// Stored by rows. A vector is a matrix of one column.
struct Matrix {
    std::size_t rows = 0;
    std::size_t columns = 0;
    Values values = Values(rows * columns);

    double& operator()(std::size_t row, std::size_t column) { return values[row * columns + column]; }
    double operator()(std::size_t row, std::size_t column) const { return values[row * columns + column]; }
};

/// An input of n rows.
Matrix input(const Problem& problem, const std::string& name) {
    const Values& values = problem.inputs.at(name);
    return {problem.n, values.size() / problem.n, values};
}

Matrix operator*(const Matrix& left, const Matrix& right) {
    Matrix product{left.rows, right.columns};
    for (std::size_t i = 0; i < left.rows; ++i)
        for (std::size_t k = 0; k < left.columns; ++k)
            for (std::size_t j = 0; j < right.columns; ++j) product(i, j) += left(i, k) * right(k, j);
    return product;
}

Matrix operator*(double factor, Matrix matrix) {
    for (double& value : matrix.values) value *= factor;
    return matrix;
}

Matrix operator+(Matrix left, const Matrix& right) {
    for (std::size_t at = 0; at < left.values.size(); ++at) left.values[at] += right.values[at];
    return left;
}

Matrix transposed(const Matrix& matrix) {
    Matrix result{matrix.columns, matrix.rows};
    for (std::size_t i = 0; i < matrix.rows; ++i)
        for (std::size_t j = 0; j < matrix.columns; ++j) result(j, i) = matrix(i, j);
    return result;
}

/// alpha `update` + beta `old`
Values blend(const Problem& problem, const Matrix& update, const Matrix& old) {
    return (problem.params.at("alpha") * update + problem.params.at("beta") * old).values;
}

/// From raw moments, with no centering: (X'X - s s' / n) / (n - 1), where s holds the columns' sums.
Matrix covariance_of(const Matrix& data) {
    const auto count = double(data.rows);
    const Matrix sums = transposed(data) * Matrix{data.rows, 1, Values(data.rows, 1.0)};
    return (1 / (count - 1)) * (transposed(data) * data + (-1 / count) * (sums * transposed(sums)));
}

/// The upper triangular R with a positive diagonal for which R'R is `gram`.
Matrix cholesky(const Matrix& gram) {
    Matrix r{gram.rows, gram.rows};
    for (std::size_t i = 0; i < r.rows; ++i) {
        for (std::size_t j = i; j < r.rows; ++j) {
            double rest = gram(i, j);
            for (std::size_t k = 0; k < i; ++k) rest -= r(k, i) * r(k, j);
            r(i, j) = i == j ? std::sqrt(rest) : rest / r(i, i);
        }
    }
    return r;
}

Values dijkstra(const Matrix& edges, std::size_t start) {
    const std::size_t n = edges.rows;
    Values distance(n, std::numeric_limits<double>::infinity());
    std::vector<bool> settled(n);
    distance[start] = 0;
    for (std::size_t round = 0; round < n; ++round) {
        std::size_t nearest = n;
        for (std::size_t node = 0; node < n; ++node)
            if (!settled[node] && (nearest == n || distance[node] < distance[nearest])) nearest = node;
        settled[nearest] = true;
        for (std::size_t node = 0; node < n; ++node)
            distance[node] = std::min(distance[node], distance[nearest] + edges(nearest, node));
    }
    return distance;
}

double dct_wave(std::size_t frequency, std::size_t position) {
    const double scale = frequency == 0 ? std::numbers::sqrt2 / 4 : 0.5;
    return scale * std::cos(std::numbers::pi * double((2 * position + 1) * frequency) / 16);
}

/// The discounted mean payoff under the binomial distribution, with no tree.
double call_price(const Problem& problem, double spot, double strike, double years) {
    const double steps = problem.params.at("time_steps");
    const double growth = std::exp(problem.params.at("rate") * years / steps);
    const double up = std::exp(problem.params.at("volatility") * std::sqrt(years / steps));
    const double chance = (growth - 1 / up) / (up - 1 / up);
    double mean = 0;
    double paths = 1;
    for (int ups = 0; ups <= int(steps); ++ups) {
        const double payoff = std::max(spot * std::pow(up, 2 * ups - steps) - strike, 0.0);
        mean += paths * std::pow(chance, ups) * std::pow(1 - chance, steps - ups) * payoff;
        paths *= (steps - ups) / (ups + 1);
    }
    return mean / std::pow(growth, steps);
}

}  // namespace

NamedValues gemm(const Problem& problem) {
    return {{"c", blend(problem, input(problem, "a") * input(problem, "b"), input(problem, "c"))}};
}

NamedValues two_mm(const Problem& problem) {
    const Matrix product = input(problem, "a") * (input(problem, "b") * input(problem, "c"));
    return {{"d", blend(problem, product, input(problem, "d"))}};
}

NamedValues three_mm(const Problem& problem) {
    return {{"g", (input(problem, "a") * input(problem, "b") * input(problem, "c") * input(problem, "d")).values}};
}

NamedValues syrk(const Problem& problem) {
    const Matrix a = input(problem, "a");
    return {{"c", blend(problem, a * transposed(a), input(problem, "c"))}};
}

NamedValues syr2k(const Problem& problem) {
    const Matrix half = input(problem, "a") * transposed(input(problem, "b"));
    return {{"c", blend(problem, half + transposed(half), input(problem, "c"))}};
}

NamedValues correlation(const Problem& problem) {
    const Matrix between = covariance_of(input(problem, "data"));
    Matrix result = between;
    for (std::size_t i = 0; i < problem.n; ++i)
        for (std::size_t j = 0; j < problem.n; ++j) result(i, j) /= std::sqrt(between(i, i) * between(j, j));
    return {{"correlation", result.values}};
}

NamedValues covariance(const Problem& problem) {
    return {{"covariance", covariance_of(input(problem, "data")).values}};
}

NamedValues atax(const Problem& problem) {
    const Matrix a = input(problem, "a");
    return {{"y", (transposed(a * input(problem, "x")) * a).values}};
}

NamedValues bicg(const Problem& problem) {
    const Matrix a = input(problem, "a");
    return {{"q", (a * input(problem, "p")).values}, {"s", (transposed(input(problem, "r")) * a).values}};
}

NamedValues mvt(const Problem& problem) {
    const Matrix a = input(problem, "a");
    return {{"x1", (input(problem, "x1") + a * input(problem, "y1")).values},
            {"x2", (input(problem, "x2") + transposed(a) * input(problem, "y2")).values}};
}

NamedValues gesummv(const Problem& problem) {
    const Matrix both{problem.n, problem.n, blend(problem, input(problem, "a"), input(problem, "b"))};
    return {{"y", (both * input(problem, "x")).values}};
}

NamedValues fdtd_2d(const Problem& problem) {
    const std::size_t n = problem.n;
    Matrix ex = input(problem, "ex");
    Matrix ey = input(problem, "ey");
    Matrix hz = input(problem, "hz");
    for (const double drive : problem.inputs.at("source")) {
        std::fill_n(ey.values.begin(), n, drive);
        for (std::size_t along = 0; along < n; ++along) {
            for (std::size_t across = 1; across < n; ++across) {
                ey(across, along) += (hz(across - 1, along) - hz(across, along)) / 2;
                ex(along, across) += (hz(along, across - 1) - hz(along, across)) / 2;
            }
        }
        for (std::size_t i = 1; i < n; ++i)
            for (std::size_t j = 1; j < n; ++j)
                hz(i - 1, j - 1) += 0.7 * (ex(i - 1, j - 1) + ey(i - 1, j - 1) - ex(i - 1, j) - ey(i, j - 1));
    }
    return {{"ex", ex.values}, {"ey", ey.values}, {"hz", hz.values}};
}

// The factors are unique: R is the Cholesky factor of A'A, and Q solves Q R = A.
NamedValues gramschmidt(const Problem& problem) {
    Matrix q = input(problem, "a");
    const Matrix r = cholesky(transposed(q) * q);
    for (std::size_t i = 0; i < problem.n; ++i) {
        for (std::size_t j = 0; j < problem.n; ++j) {
            for (std::size_t k = 0; k < j; ++k) q(i, j) -= q(i, k) * r(k, j);
            q(i, j) /= r(j, j);
        }
    }
    return {{"q", q.values}, {"r", r.values}};
}

NamedValues matrix_multiplication(const Problem& problem) {
    return {{"c", (input(problem, "a") * input(problem, "b")).values}};
}

NamedValues floyd_warshall(const Problem& problem) {
    const Matrix edges = input(problem, "distance");
    Values all;
    for (std::size_t start = 0; start < problem.n; ++start) {
        const Values row = dijkstra(edges, start);
        all.insert(all.end(), row.begin(), row.end());
    }
    return {{"distance", all}};
}

NamedValues matrix_transpose(const Problem& problem) {
    return {{"transposed", transposed(input(problem, "a")).values}};
}

NamedValues dct(const Problem& problem) {
    const Matrix image = input(problem, "image");
    Matrix result{problem.n, problem.n};
    for (std::size_t i = 0; i < problem.n; ++i)
        for (std::size_t j = 0; j < problem.n; ++j)
            for (std::size_t y = 0; y < 8; ++y)
                for (std::size_t x = 0; x < 8; ++x)
                    result(i, j) += image(i / 8 * 8 + y, j / 8 * 8 + x) * dct_wave(i % 8, y) * dct_wave(j % 8, x);
    return {{"coefficients", result.values}};
}

NamedValues binomial_option(const Problem& problem) {
    const NamedValues& in = problem.inputs;
    Values prices(problem.n);
    for (std::size_t at = 0; at < problem.n; ++at)
        prices[at] = call_price(problem, in.at("spot")[at], in.at("strike")[at], in.at("years")[at]);
    return {{"price", prices}};
}

NamedValues bitonic_sort(const Problem& problem) {
    Values keys = problem.inputs.at("keys");
    std::sort(keys.begin(), keys.end());
    return {{"keys", keys}};
}

NamedValues fast_walsh(const Problem& problem) {
    const Values& data = problem.inputs.at("data");
    Values result(problem.n);
    for (std::size_t i = 0; i < problem.n; ++i)
        for (std::size_t j = 0; j < problem.n; ++j) result[i] += std::popcount(i & j) % 2 == 0 ? data[j] : -data[j];
    return {{"data", result}};
}

}  // namespace pdlb::test::reference
