#include "frontend/train/fit.hpp"

#include <cmath>
#include <random>

#include "common/scratch.hpp"
#include "frontend/train/rates.hpp"
#include "frontend/train/statistics.hpp"
#include "predict/predictor.hpp"

namespace pdlb::train {
namespace {

TEST(Fitting, FlatTreesPredictWhatXgboostDoes) {
    std::mt19937 random(1);
    Examples examples;
    for (int row = 0; row < 300; ++row) {
        const std::vector<float> features{float(random() % 100), float(random() % 7), float(random() % 1000) / 9};
        examples.add(features, std::sqrt(features[0]) * features[1] - features[2] / 20);
    }
    for (const Method method : {Method::forest, Method::boosting}) {
        const Booster booster(examples, method);
        const FittedRegressor flat = booster.flatten();
        const std::vector<float> expected = booster.predict(examples);
        std::vector<Comparison> fit;
        for (std::size_t row = 0; row < expected.size(); ++row) {
            EXPECT_NEAR(flat.view().predict(std::span(examples.rows).subspan(3 * row, 3)), expected[row], 1e-3);
            fit.push_back({10 + examples.targets[row], 10 + expected[row]});
        }
        EXPECT_GT(accuracy_of(fit).r2, 0.9);
    }
}

TEST(Fitting, RatesAreFoundFromSumsDespiteAnOutlier) {
    const predict::Terms usual{{"a", predict::Cost::compute, 1, 0},
                               {"b", predict::Cost::memory, 1, 0},
                               {"unused", predict::Cost::memory, 7, 0}};
    std::vector<RateSample> samples;
    for (int index = 0; index < 64; ++index) {
        predict::Terms terms = usual;
        terms[0].amount = std::exp2(index % 8);
        terms[1].amount = std::exp2(index >> 3);
        samples.push_back({terms, (index == 5 ? 50 : 1) * (3 * terms[0].amount + 0.5 * terms[1].amount)});
    }
    using testing::DoubleNear;
    EXPECT_THAT(fit_rates(usual, samples),
                testing::ElementsAre(DoubleNear(3, 0.1), DoubleNear(0.5, 0.03), DoubleNear(7, 1e-6)));
}

TEST(Statistics, FollowTheirDefinitions) {
    const Accuracy accuracy = accuracy_of(std::vector<Comparison>{{1, 2}, {2, 2}, {6, 3}});
    EXPECT_DOUBLE_EQ(accuracy.mae, 4.0 / 3);
    EXPECT_DOUBLE_EQ(accuracy.rmse, std::sqrt(10.0 / 3));
    EXPECT_DOUBLE_EQ(accuracy.r2, 1 - 10.0 / 14);
    EXPECT_DOUBLE_EQ(accuracy.median_error, 0.5);
    EXPECT_NEAR(pearson(std::vector{1.0, 2.0, 3.0}, std::vector{6.0, 4.0, 2.0}), -1, 1e-12);
}

TEST(ShippedModel, FitsTheShippedMeasurements) {
    const std::vector<Measurement> measurements = read_measurements(PDLB_SOURCE_DIR "/models/reference.csv");
    for (const DeviceKind kind : {DeviceKind::cpu, DeviceKind::gpu}) {
        const auto jobs = on_main_device(measurements, kind);
        predict::Predictor predictor({jobs.front()->device}, {});
        std::vector<Comparison> times;
        for (const Measurement* job : jobs) {
            if (!job->borrowed) continue;
            times.push_back(
                {job->timing.total_s(), predictor.estimate(*predictor.forecast(job->work, 0), 0).total_s()});
        }
        EXPECT_GE(times.size(), 1165);
        EXPECT_LT(accuracy_of(times).median_error, 0.15);
    }
}

}  // namespace
}  // namespace pdlb::train
