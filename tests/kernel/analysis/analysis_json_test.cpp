#include "kernel/analysis/analysis_json.hpp"

#include "common/scratch.hpp"
#include "kernel/analysis/launch_work.hpp"

namespace pdlb::test {
namespace {

using namespace kernel;

/// A loop of `argument 0` passes, in each of which a tenth of the work-items load and multiply.
ProgramAnalysis small_analysis() {
    KernelAnalysis kernel{{"k", {{"n", Parameter::Kind::value, "count_t", DataType{Scalar::u32}, 4, false}}}};
    kernel.features[StaticFeature::loops] = 1;
    TermTable& terms = kernel.work.terms;
    const TermId zero = terms.add({.number = 0});
    const TermId one = terms.add({.number = 1});
    WorkBlock block{terms.add({.number = 0.1}), {}, {{MemoryAccess::Kind::load, zero, 8, 1}}};
    block.costs[WorkKind::float_ops] = 3;
    kernel.work.body = {one,   one, 0,
                        false, {},  {WorkLoop{one, terms.add({TermOp::argument, {zero}, 0}), 1, true, {block}}}};
    return {{kernel}};
}

TEST(AnalysisJson, ReadsBackWhatItWrote) {
    const std::string text = analysis_to_json(small_analysis(), JsonLayout::one_line);
    const ProgramAnalysis analysis = analysis_from_json(text);
    EXPECT_EQ(analysis_to_json(analysis, JsonLayout::one_line), text);

    const LaunchWork work = launch_work(analysis.kernels.at(0), {"k", {{64, 1, 1}, 1}, {}, {}, {NumberArgument{{50}}}});
    EXPECT_DOUBLE_EQ(work.float_ops, 15);
    EXPECT_DOUBLE_EQ(work.loads.all.bytes, 40);
}

TEST(AnalysisJson, RefusesWhatCouldNotBeEvaluatedSafely) {
    const std::vector<std::pair<std::string, std::string>> edits{
        {R"("version":1)", R"("version":99)"}, {"argument 0 0", "argument 0 3"}, {"argument 0 0", "global_id 3"},
        {"argument 0 0", "counter 20"},        {"argument 0 0", "argument 0"},   {"argument 0 0", "guess 1"},
        {R"("address":0)", R"("address":4)"},  {R"("load")", R"("lode")"},       {R"("loops":1)", R"("hoops":1)"}};
    for (const auto& [before, after] : edits) {
        std::string text = analysis_to_json(small_analysis(), JsonLayout::one_line);
        text.replace(text.find(before), before.size(), after);
        EXPECT_THAT(error_from([&] { analysis_from_json(text); }), Mentions("an analysis")) << after;
    }
}

TEST(Batch, CarriesAnyBytesAndRefusesAShortRead) {
    const ProgramSource program{"3:k", std::string("\xff\n\0 7:", 6), {"", "-w"}, {}, {}, {"my headers"}};
    const MacroValues macros{{"EMPTY", ""}, {"ONE", "1"}, {"UNDEFINED", std::nullopt}};
    const std::array requests{AnalysisRequest{&program}, AnalysisRequest{&program, macros}};
    const std::string text = batch_to_text(requests);
    const auto read = batch_from_text(text);
    ASSERT_EQ(read.size(), 2);
    const ProgramSource& last = read[1].program;
    EXPECT_EQ(std::tie(last.name, last.text, last.options, last.search_folders, read[1].macros),
              std::tie(program.name, program.text, program.options, program.search_folders, macros));
    EXPECT_THAT(error_from([&] { batch_from_text(text.substr(0, text.size() - 1)); }), Mentions("not a batch"));
}

}  // namespace
}  // namespace pdlb::test
