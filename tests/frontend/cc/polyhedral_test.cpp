#include <gmock/gmock.h>

#include "frontend/cc/polyhedral/plan.hpp"

namespace pdlb::cc {
namespace {

/// Nests over the loops i and j, which run from 1 to n - 1, and over square arrays that are named by one letter.
class Polyhedral : public testing::Test {
protected:
    struct Element {
        char array;
        std::string row;
        std::string column;
    };

    Polyhedral() {
        nest_.sizes.add("n", "n");
        nest_.loops = {{"i"}, {"j"}};
        for (const char* name : {"a", "b", "c"}) nest_.arrays.push_back({name, name, Scalar::f64, {"n"}});
    }

    /// Adds the statement `target = f(operands)`. The first is named S000.
    void assign(const Element& target, const std::vector<Element>& operands) {
        const isl::set where(isl_context(), "[n, i, j] -> { : 0 < i < n and 0 < j < n }");
        const auto access = [&](const Element& element, Effect effect) {
            const auto index = [](const std::string& text) {
                return Index(isl::pw_aff(isl_context(), "[n, i, j] -> { [(" + text + ")] }"));
            };
            return Access{std::string_view("abc").find(element.array),
                          effect,
                          where,
                          {index(element.row), index(element.column)}};
        };
        Statement statement = nest_.new_statement({0, 1}, where);
        statement.operations.simple = 100;
        statement.accesses.push_back(access(target, {.writes = true}));
        for (const Element& operand : operands) statement.accesses.push_back(access(operand, {.reads = true}));
        nest_.statements.push_back(statement);
    }

    void expect_dependences(const std::string& pairs) const {
        const AnalyzedNest nest(nest_);
        const isl::union_set all = nest.order.domain();
        const isl::union_map expected = among(isl::union_map(isl_context(), "[n] -> {" + pairs + "}"), all, all);
        EXPECT_TRUE(nest.dependences.is_equal(expected)) << nest.dependences;
    }

    static Units each_alone(const AnalyzedNest& nest) { return nest.order.domain().identity(); }

    /// Such as "loop(launch1)", where the digit counts a launch's dimensions.
    static std::string outline(const std::vector<Step>& steps) {
        std::string text;
        for (const Step& step : steps) {
            if (!text.empty()) text += ' ';
            text += step.is_launch() ? "launch" + std::to_string(step.rank())
                                     : (step.is_wavefront ? "wavefront(" : "loop(") + outline(step.body) + ")";
        }
        return text;
    }
    std::string planned() const {
        const AnalyzedNest nest(nest_);
        return outline(make_plan(nest, each_alone(nest)).steps);
    }

    static void expect_rejection(const AnalyzedNest& nest, const Units& units, const std::string& reason) {
        EXPECT_THAT([&] { make_plan(nest, units); },
                    testing::ThrowsMessage<std::logic_error>(testing::HasSubstr(reason)));
    }

    Nest nest_;
};

TEST_F(Polyhedral, ReadsOfOneElementDoNotDependOnEachOther) {
    assign({'a', "i", "j"}, {{'a', "i", "j"}, {'b', "0", "0"}});
    expect_dependences("");
    EXPECT_EQ(planned(), "launch2");
}

TEST_F(Polyhedral, AReadFollowsTheWriteOfItsElement) {
    assign({'a', "i", "j"}, {{'a', "i - 1", "j"}});
    expect_dependences("S000[i, j] -> S000[i + 1, j]");
    EXPECT_EQ(planned(), "launch1");
}

TEST_F(Polyhedral, AWriteFollowsTheReadOfItsElement) {
    assign({'a', "i", "j"}, {{'a', "i + 1", "j"}});
    expect_dependences("S000[i, j] -> S000[i + 1, j]");
}

TEST_F(Polyhedral, WritesOfOneElementKeepTheOrderOfALoopThatDescends) {
    nest_.loops[1].descends = true;
    assign({'a', "i", "0"}, {{'b', "i", "j"}});
    expect_dependences("S000[i, j] -> S000[i, k] : k < j");
}

TEST_F(Polyhedral, StatementsShareALaunchIfEachWorkItemNeedsOnlyItsOwnResult) {
    assign({'a', "i", "j"}, {});
    assign({'b', "i", "j"}, {{'a', "i", "j"}});
    EXPECT_EQ(planned(), "launch2");
    assign({'c', "i", "j"}, {{'b', "i", "j"}, {'b', "i - 1", "j"}, {'b', "i", "j - 1"}});
    EXPECT_EQ(planned(), "launch2 launch2");
}

TEST_F(Polyhedral, DependencesInBothDirectionsMakeAWavefront) {
    assign({'a', "i", "j"}, {{'a', "i - 1", "j"}, {'a', "i", "j - 1"}});
    EXPECT_EQ(planned(), "wavefront(launch1)");
}

// The tests below mislead the planner, so that it makes a wrong plan for the final check to reject.

TEST_F(Polyhedral, APlanWhoseLoopRunsBackwardsIsRejected) {
    assign({'a', "i", "j"}, {{'a', "i - 1", "j - 1"}, {'a', "i - 1", "j"}});
    ASSERT_EQ(planned(), "loop(launch1)");
    AnalyzedNest nest(nest_);
    nest.loops[0].descends = true;
    expect_rejection(nest, each_alone(nest), "breaks a dependence");
}

TEST_F(Polyhedral, APlanThatLeavesOutOrRepeatsAnInstanceIsRejected) {
    assign({'a', "i", "j"}, {{'a', "i", "j"}});
    const AnalyzedNest nest(nest_);
    const Units all = each_alone(nest);
    const Units first_row = Units(isl_context(), "{ S000[1, j] -> T[j] }").intersect_domain(all.domain());
    expect_rejection(nest, all.subtract_domain(first_row.domain()), "leaves out some work");
    expect_rejection(nest, all.unite(first_row), "breaks a dependence");
}

}  // namespace
}  // namespace pdlb::cc
