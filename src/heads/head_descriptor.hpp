// All that the rest of npuio knows about a head. Each head defines one in its own file.
#pragma once

#include <span>
#include <string_view>

#include "heads/head_decoder.hpp"
#include "heads/head_match.hpp"
#include "heads/parameters.hpp"

namespace npuio::heads {

/// How a family's images are usually prepared.
struct InputDefaults {
  ChannelOrder channels;
  Fit fit;
  int pad;
  std::optional<float> std;  ///< real = pixel / std; nothing where the family's members differ
};

struct HeadDefaults {
  std::optional<InputDefaults> input;
  bool nms = false;
  std::optional<BoxUnits> box_units;          ///< where the head's definition fixes them
  std::optional<BoxUnits> default_box_units;  ///< where only its exporters' habit does
  std::optional<ScoreKind> scores;            ///< likewise
  Anchors anchors;                            ///< empty unless its feature maps need anchors
  bool omits_background = false;              ///< its class 0 is the first after the background in its label files
  std::string_view integer_output;            ///< an output that the source declares as int64, whatever a device gives
};

struct HeadDescriptor {
  Head head;
  std::vector<std::string_view> aliases;  ///< other names that users call it by
  std::optional<Head> variant_of;         ///< naming that head selects this one where its own form does not match
  Task task;                              ///< unless a match has its own
  HeadDefaults defaults;
  bool uses_grid = false;  ///< its rows are the cells of feature maps, so matching needs the input size
  /// Every interpretation that the outputs allow. A pure function, which knows no other head.
  HeadMatches (*match_outputs)(const HeadMatchContext& context);
  /// Decodes `task`. Null if npuio only recognises the head.
  std::unique_ptr<HeadDecoder> (*create_decoder)(const DecoderSetup& setup) = nullptr;
};

std::span<const HeadDescriptor> get_head_descriptors();
const HeadDescriptor& get_head_descriptor(Head head);

}  // namespace npuio::heads
