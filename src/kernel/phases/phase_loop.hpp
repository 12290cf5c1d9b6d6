#pragma once

#include <cstddef>
#include <string>

namespace pdlb::kernel {

/// Writes the loop that holds all of a kernel's barriers. In each pass, or phase, every work-item goes on from its own
/// place in the kernel's code to the next barrier that it meets there. The loop ends once none has met one.
class PhaseLoop {
public:
    /// The label at which a work-item has finished.
    static constexpr const char* end_label = "pdlb_end";

    /// A name that nothing else in the kernel has.
    std::string new_name(std::string_view stem);
    /// Adds a declaration to the kernel's outermost scope.
    void declare(const std::string& declaration) { declarations_ += declaration; }
    /// Adds a statement that all work-items run together, after each phase.
    void add_collective(const std::string& statement) { collectives_ += statement; }

    /// The start of a statement, before which the work-item waits for the others.
    std::string wait() { return leave_for("pdlb_wait"); }
    /// Likewise, but it goes on at once. Each cycle in the code that a phase may start in needs one of the two: a loop
    /// with a second entry sends PoCL into endless recursion.
    std::string detour() { return leave_for("pdlb_resume"); }

    /// A statement for after the declaration of a variable that outlasts a phase. It keeps the variable in memory.
    std::string keep(std::string_view variable);

    /// What comes before the kernel's own code, once that has been written.
    std::string head() const;
    /// What comes after it.
    static std::string tail();

private:
    std::string leave_for(std::string_view label);

    std::size_t names_ = 0;
    std::size_t places_ = 0;
    std::size_t kept_ = 0;
    std::string declarations_;
    std::string collectives_;
};

}  // namespace pdlb::kernel
