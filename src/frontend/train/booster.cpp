#include "frontend/train/booster.hpp"

#include <fmt/core.h>
#include <xgboost/c_api.h>

#include <cmath>
#include <map>
#include <nlohmann/json.hpp>
#include <numeric>
#include <string>

#include "frontend/train/rates.hpp"
#include "pdlb/error.hpp"

namespace pdlb::train {
namespace {

using XgboostHandle = std::unique_ptr<void, int (*)(void*)>;

void check_xgboost(int status) {
    if (status != 0) throw Error(fmt::format("XGBoost failed: {}", XGBGetLastError()));
}

XgboostHandle matrix_of(const Examples& examples) {
    DMatrixHandle matrix = nullptr;
    const std::size_t count = examples.targets.size();
    check_xgboost(XGDMatrixCreateFromMat(examples.rows.data(), count, examples.rows.size() / count, NAN, &matrix));
    XgboostHandle owner(matrix, XGDMatrixFree);
    check_xgboost(XGDMatrixSetFloatInfo(matrix, "label", examples.targets.data(), count));
    return owner;
}

struct TreeSettings {
    int rounds = 1;
    std::map<std::string, std::string> parameters;
};

// No tree may be deeper than 14, or TreeNode::right would overflow.
TreeSettings settings_for(Method method) {
    if (method == Method::boosting) {
        return {120, {{"eta", "0.1"}, {"max_depth", "5"}, {"subsample", "0.8"}, {"colsample_bynode", "0.5"}}};
    }
    return {1,
            {{"num_parallel_tree", "48"},
             {"eta", "1"},
             {"lambda", "1e-5"},
             {"gamma", "0.01"},
             {"max_depth", "14"},
             {"subsample", "0.8"},
             {"colsample_bynode", "0.35"}}};
}

/// One tree of XGBoost's model, whose `split_conditions` hold the leaves' values too.
struct GrownTree {
    explicit GrownTree(const nlohmann::json& tree)
        : left(tree.at("left_children").get<std::vector<int>>()),
          right(tree.at("right_children").get<std::vector<int>>()),
          features(tree.at("split_indices").get<std::vector<std::uint16_t>>()),
          values(tree.at("split_conditions").get<std::vector<float>>()) {}

    void append(std::size_t node, std::vector<predict::TreeNode>& nodes) const {
        const std::size_t position = nodes.size();
        nodes.push_back({values.at(node)});
        if (left.at(node) < 0) return;
        append(std::size_t(left[node]), nodes);
        nodes[position].feature = features.at(node);
        nodes[position].right = static_cast<std::uint16_t>(nodes.size() - position);
        append(std::size_t(right.at(node)), nodes);
    }

    std::vector<int> left;
    std::vector<int> right;
    std::vector<std::uint16_t> features;
    std::vector<float> values;
};

}  // namespace

void Examples::add(const std::vector<float>& features, double target) {
    rows.insert(rows.end(), features.begin(), features.end());
    targets.push_back(float(target));
}

Booster::Booster(const Examples& examples, Method method)
    : bias_(
          float(std::reduce(examples.targets.begin(), examples.targets.end(), 0.0) / double(examples.targets.size()))),
      handle_(nullptr, XGBoosterFree) {
    const XgboostHandle owner = matrix_of(examples);
    DMatrixHandle matrix = owner.get();
    BoosterHandle booster = nullptr;
    check_xgboost(XGBoosterCreate(&matrix, 1, &booster));
    handle_.reset(booster);

    TreeSettings settings = settings_for(method);
    // One thread: these data are too small to gain from more, and the trees then do not depend on the machine.
    settings.parameters.insert({{"tree_method", "exact"}, {"nthread", "1"}, {"seed", "1"}});
    settings.parameters.emplace("base_score", fmt::format("{}", bias_));
    for (const auto& [name, value] : settings.parameters) {
        check_xgboost(XGBoosterSetParam(booster, name.c_str(), value.c_str()));
    }
    for (int round = 0; round < settings.rounds; ++round) check_xgboost(XGBoosterUpdateOneIter(booster, round, matrix));
}

std::vector<float> Booster::predict(const Examples& examples) const {
    constexpr const char* request =
        R"({"type": 0, "training": false, "iteration_begin": 0, "iteration_end": 0, "strict_shape": false})";
    const bst_ulong* shape = nullptr;
    bst_ulong dimensions = 0;
    const float* values = nullptr;
    check_xgboost(
        XGBoosterPredictFromDMatrix(handle_.get(), matrix_of(examples).get(), request, &shape, &dimensions, &values));
    return {values, values + shape[0]};
}

FittedRegressor Booster::flatten() const {
    bst_ulong size = 0;
    const char* bytes = nullptr;
    check_xgboost(XGBoosterSaveModelToBuffer(handle_.get(), R"({"format": "ubj"})", &size, &bytes));
    const nlohmann::json saved = nlohmann::json::from_ubjson(bytes, bytes + size);
    FittedRegressor result{bias_};
    for (const nlohmann::json& tree : saved.at("learner").at("gradient_booster").at("model").at("trees")) {
        result.roots.push_back(static_cast<std::uint32_t>(result.nodes.size()));
        GrownTree(tree).append(0, result.nodes);
    }
    return result;
}

FittedRegressor fit_regressor(const Examples& examples, Method method) {
    if (examples.targets.empty()) return {};
    if (method != Method::linear) return Booster(examples, method).flatten();
    std::vector<double> weights = fit_linear(examples.rows, examples.targets);
    const double bias = weights.back();
    weights.pop_back();
    return {bias, std::move(weights)};
}

}  // namespace pdlb::train
