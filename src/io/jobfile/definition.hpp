#pragma once

#include <array>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "io/formats/parameter_table.hpp"
#include "io/jobfile/command_definition.hpp"
#include "io/jobfile/steps.hpp"
#include "job/split.hpp"

namespace pdlb::io {

/// NAME=VALUE, from the command line.
using Setting = std::pair<std::string, std::string>;

using ValueDefinition = std::variant<Expression, TextTemplate>;

struct ParameterDefinition {
    std::string name;  ///< Empty for a setting that the job does not use.
    Place place;
    std::optional<ValueDefinition> value;  ///< None if `sweep`, `table` or `each` gives it.
    bool is_set = false;                   ///< By a setting.
    bool is_floating = false;              ///< Some value of it was typed with a point or an exponent.
};

struct SweepAxis {
    std::uint32_t parameter = 0;
    Place place;
    std::vector<ValueDefinition> list;
    std::vector<Expression> range;  ///< From, to and step, in place of a list.
};

struct TableDefinition {
    std::string name;
    Place place;
    ParameterTable cases;
};

/// Numbers in a list, which may be nested.
struct ListedValues {
    Shape shape;
    std::vector<Expression> scalars;
    Place place;
};

struct SliceDefinition {
    Expression from;
    std::optional<Expression> to;
    bool is_index = false;
};

struct FileContents {
    TextTemplate path;
    std::optional<Expression> offset;
    std::optional<TextTemplate> dataset;
    std::optional<SliceDefinition> slice;
    bool is_saved = false;  ///< Its buffer is, so `dataset` may be meant only for that.
};

struct FillContents {
    std::vector<Expression> value;
};

struct RandomContents {
    Expression seed;
    Expression min;
    std::optional<Expression> max;
};

struct FromContents {
    TextTemplate reference;  ///< "job.buffer".
    std::size_t number = 0;  ///< Among the job's buffers that come from other jobs.
};

struct ExpectDefinition {
    std::variant<ListedValues, FileContents> expected;
    Expression rtol;
    Expression atol;
};

/// How a buffer is saved. What is absent is as in Encoding.
struct EncodeDefinition {
    std::optional<Expression> quality;
    std::optional<Expression> compression;
    std::optional<Expression> bits;
    std::optional<Expression> min;
    std::optional<Expression> max;
    std::optional<bool> complex;
};

struct BufferDefinition {
    std::string name;
    Place place;
    std::optional<TextTemplate> type;
    std::optional<std::vector<Expression>> shape;
    std::variant<FillContents, ListedValues, FileContents, RandomContents, FromContents> contents;
    bool readonly = false;
    bool report = false;
    bool output = false;
    bool integer_image = false;
    std::optional<TextTemplate> save;
    std::optional<TextTemplate> dataset;
    EncodeDefinition encode;
    std::optional<ExpectDefinition> expect;
};

struct ProgramDefinition {
    std::vector<TextTemplate> sources;
    std::optional<TextTemplate> code;
    std::vector<std::pair<std::string, TextTemplate>> defines;
    std::vector<TextTemplate> include;
    std::optional<TextTemplate> options;
};

using SplitDefinition = std::function<Split(const Scope&)>;

/// A job as it was written, checked and with its names looked up. It stands for all the jobs that it sweeps over.
struct JobDefinition {
    Place place;
    std::optional<TextTemplate> name;
    std::string name_stem;  ///< For making up a name.
    std::vector<ParameterDefinition> parameters;
    std::vector<SweepAxis> sweep;
    std::vector<TextTemplate> each;
    std::optional<TableDefinition> table;
    std::vector<std::pair<Expression, TextTemplate>> requirements;
    std::optional<CommandDefinition> command;  ///< In place of a program, buffers and steps.
    ProgramDefinition program;
    std::vector<BufferDefinition> buffers;
    std::set<std::uint32_t> counted_buffers;  ///< Those whose `frames` an expression asks for.
    StepsDefinition steps;
    std::vector<TextTemplate> after;
    std::optional<TextTemplate> device;
    std::optional<Expression> timeout;
    bool tune = true;
    SplitDefinition split;                  ///< Empty if it has none.
    std::shared_ptr<const void> documents;  ///< Keeps alive what the places point into.
};

inline constexpr std::array<std::string_view, 5> launch_keys{"kernel", "global", "local", "offset", "args"};
inline constexpr std::array<std::string_view, 5> contents_keys{"file", "values", "fill", "random", "from"};
/// The parameters that `each` gives.
inline constexpr std::array<std::string_view, 3> each_parameters{"path", "stem", "dir"};
/// A table's rows count from 1 in this parameter, unless a column has its name.
inline constexpr std::string_view row_parameter = "row";

/// Reads a job whose `use` has already been merged in. Each member of `settings` is a setting's value, as text.
JobDefinition read_definition(const JsonValue& job, const std::vector<JsonValue>& settings, Documents& documents);

/// Reads the file that the job's "table" names.
TableDefinition read_table(const JsonValue& job, const std::vector<JsonValue>& settings, Documents& documents);

/// Also gives the names that the buffer's type and shape depend on, and those of them that say which file it reads.
BufferDefinition read_buffer(const JsonValue& json, Names& names, std::vector<Symbol>& layout_needs,
                             std::vector<Symbol>& file_needs);

SplitDefinition read_split(const JsonValue& json, Names& names);

/// Each fails at `place` if the text is not what it is taken for.
ArrayHints parse_type(const std::string& name, Place place);
void check_device_selector(const std::string& selector, Place place);

}  // namespace pdlb::io
