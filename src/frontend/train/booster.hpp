#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "predict/regressor.hpp"

namespace pdlb::train {

enum class Method { linear, boosting, forest };
inline constexpr std::array all_methods{Method::linear, Method::boosting, Method::forest};

constexpr std::string_view method_name(Method method) {
    return method == Method::linear ? "linear" : method == Method::boosting ? "boosting" : "forest";
}

/// A row of features for each target.
struct Examples {
    std::vector<float> rows;
    std::vector<float> targets;

    void add(const std::vector<float>& features, double target);
};

/// A regressor with its arrays.
struct FittedRegressor {
    double bias = 0;
    std::vector<double> weights;
    std::vector<std::uint32_t> roots;
    std::vector<predict::TreeNode> nodes;

    predict::Regressor view() const { return {bias, weights, roots, nodes}; }
};

/// Trees that XGBoost has grown, the same in every run. Its errors are thrown as Error.
class Booster {
public:
    /// `examples` must not be empty, nor `method` linear.
    Booster(const Examples& examples, Method method);

    /// By XGBoost itself.
    std::vector<float> predict(const Examples& examples) const;
    FittedRegressor flatten() const;

private:
    float bias_ = 0;
    std::unique_ptr<void, int (*)(void*)> handle_;
};

/// With no examples, it predicts 0.
FittedRegressor fit_regressor(const Examples& examples, Method method);

}  // namespace pdlb::train
