// The one list of settings. Spec files, the spec template, CLI flags, Python keywords, pickling and JSON follow it.
#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <variant>
#include <vector>

#include "npuio/spec.hpp"

namespace npuio {

using Anchors = std::vector<std::vector<float>>;
using Labels = std::vector<std::string>;
using LabelIds = std::map<std::int64_t, std::int64_t>;

template <class T>
using HeadMember = Fact<T> HeadMeaning::*;
template <class T>
using ImageMember = Fact<T> ImageMeaning::*;
using NormalizationMember = std::vector<float> InputSpec::*;

/// Where a parameter's value is stored. The type selects its syntax; a `float` is a fraction from 0 to 1.
using ParameterMember =
    std::variant<HeadMember<std::string>, HeadMember<Head>, HeadMember<std::int64_t>, HeadMember<ScoreKind>,
                 HeadMember<BoxUnits>, HeadMember<Anchors>, HeadMember<float>, HeadMember<bool>, HeadMember<Labels>,
                 HeadMember<LabelIds>, ImageMember<ChannelOrder>, ImageMember<Fit>, ImageMember<std::vector<int>>,
                 ImageMember<float>, ImageMember<Size>, NormalizationMember>;

enum class ParameterScope : std::uint8_t {
  read_only,  ///< only a model or its sidecar files set it
  model,      ///< describes the model, so every command takes it
  decoding,   ///< tunes decoding, so only commands that decode take it
};

struct ParameterSpec {
  std::string_view key;  ///< in spec files and Python; the CLI's flag has '-' for '_'
  ParameterMember member;
  ParameterScope scope = ParameterScope::read_only;
  std::string_view value_name;  ///< in the CLI's help
  std::string_view example;     ///< in the spec template, where the value is unknown
  std::string_view help;
  std::string_view json_key = key;
};

std::span<const ParameterSpec> get_parameters();

/// The parameter's help, followed by its choices if it is an enumeration.
std::string format_help(const ParameterSpec& parameter);

/// Calls `visit(parameter, member)` for each parameter that is stored in a member of `Owner`.
template <class Owner, class Visit>
void for_each_parameter_of(const Visit& visit) {
  for (const ParameterSpec& parameter : get_parameters()) {
    const auto visit_if_owned = [&]<class Member>(Member member) {
      if constexpr (std::is_invocable_v<Member, Owner&>) visit(parameter, member);
    };
    std::visit(visit_if_owned, parameter.member);
  }
}

/// Sets the parameters that `source` has, and keeps the others.
void overlay(const HeadMeaning& source, HeadMeaning& destination);
void overlay(const ImageMeaning& source, ImageMeaning& destination);

}  // namespace npuio
