// The input and the result of a head's matcher.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <vector>

#include "heads/common/output_evidence.hpp"
#include "npuio/decode.hpp"

namespace npuio::heads {

/// What the model, a sidecar file or the user declares. Resolving a head reads this and never changes it.
struct DeclaredHead {
  HeadMeaning values;
  std::map<std::size_t, OutputMeaning> columns;  ///< by output index
  bool is_named_by_user = false;
  bool are_columns_from_user = false;
  bool is_task_from_user = false;
  bool is_class_count_from_user = false;
  /// For boxes of which nothing else shows the units.
  Fact<BoxUnits> fallback_box_units;

  /// `classes`, or else the number of labels; 0 if neither is declared.
  [[nodiscard]] std::int64_t get_class_count() const {
    return stated_or(values.classes, values.labels ? std::ssize(values.labels->value) : 0);
  }
  [[nodiscard]] bool has_task(Task task) const { return values.task && values.task->value == to_string(task); }
};

/// The model's first image input.
struct InputFacts {
  bool is_image = true;
  std::optional<Size> size;        ///< nothing if it is dynamic and none is given
  std::int64_t channel_count = 0;  ///< 0 if unknown
  std::size_t input_count = 1;     ///< of the whole model
};

struct HeadMatchContext {
  std::span<const TensorDesc> outputs;
  std::span<const OutputEvidence> evidence;  ///< one for each output
  const DeclaredHead& declared;
  InputFacts input;
};

/// Why a match should be believed, weakest first.
enum class EvidenceLevel : std::uint8_t {
  none,        ///< the outputs match, but only a head that is named is decoded this way
  candidate,   ///< plausible, so a question lists it, and a declared task or class count can confirm it
  convention,  ///< a name, or a number that one family of models is known for
  shape,       ///< shapes, dtypes and quantized ranges allow nothing else
  graph,       ///< the last operators show it
  declared,
};

struct Evidence {
  EvidenceLevel level = EvidenceLevel::none;
  std::string text;  ///< for `inspect -v`
};

/// One interpretation of a model's outputs.
struct HeadMatch {
  Head head;
  Evidence evidence;
  std::map<std::size_t, OutputMeaning> outputs;  ///< by index; the others are not used
  std::int64_t class_count = 0;                  ///< 0 if the outputs do not show it
  std::int64_t keypoint_count = 0;               ///< likewise
  std::optional<Task> task;                      ///< where it is not the one in the head's descriptor
  /// What remains open, unless the head is named.
  std::optional<Question> ambiguity;
};
using HeadMatches = std::vector<HeadMatch>;

inline void append_matches(HeadMatches& matches, const HeadMatches& more) {
  matches.insert(matches.end(), more.begin(), more.end());
}

}  // namespace npuio::heads
