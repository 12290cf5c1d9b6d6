#pragma once

#include <optional>
#include <vector>

#include "frontend/cc/polyhedral/host_writer.hpp"

namespace pdlb::cc {

/// A nest that has parallel work, and the best plan that was found for it.
class PlannedNest {
public:
    /// `forms` are ways to put the same loops, such as with and without partial sums. One that `follows` may be
    /// tiny, since it spares other nests' arrays a way back from the GPU. Throws Unfit.
    PlannedNest(const std::vector<Nest>& forms, bool follows);

    /// Which of the forms was taken.
    std::size_t form() const { return form_; }
    /// Whether some statement with a loop inside it is left to a handful of work-items.
    bool has_thin_loop() const;
    /// Throws Unfit.
    NestCode write(const NestSetting& setting) const;

private:
    std::optional<AnalyzedNest> first_;  // The first form, which has the loops as they are written.
    std::optional<AnalyzedNest> nest_;
    StoredPlan plan_;
    std::size_t form_ = 0;
};

/// The reason that Unfit gives for a nest with no parallel work.
inline constexpr std::string_view no_parallel_work = "each pass needs the result of an earlier one";
/// And for one whose size is fixed and small.
inline constexpr std::string_view too_small = "it is too small to gain";

}  // namespace pdlb::cc
