#include "tensor/graph_tail.hpp"

#include <algorithm>
#include <array>
#include <map>

#include "tensor/text.hpp"

namespace npuio {
namespace {

/// Lower-case letters only, without the affixes that formats add to an operator's name.
std::string normalize_type(std::string_view type) {
  std::string letters = to_lowercase(type);
  std::erase_if(letters, [](char letter) { return letter < 'a' || letter > 'z'; });
  std::string_view name = letters;
  for (const std::string_view prefix : {"vsinnop", "tidl", "qlinear"}) {
    if (name.starts_with(prefix)) name.remove_prefix(prefix.size());
  }
  for (const std::string_view suffix : {"fix", "layer"}) {
    if (name.size() > suffix.size() && name.ends_with(suffix)) name.remove_suffix(suffix.size());
  }
  return std::string(name);
}

std::map<std::string_view, OperatorKind> index_operator_names() {
  using enum OperatorKind;
  constexpr auto kNames = std::to_array<std::pair<OperatorKind, std::string_view>>({
      {constant, "constant const constantofshape"},
      {range, "range"},
      {convert,
       "identity cast quantize dequantize quantizelinear dequantizelinear dataconvert exdataconvert variable dropout "
       "fix fixfloat float upload download copy"},
      {reshape, "reshape transpose permute flatten squeeze unsqueeze expanddims expand broadcastto tile pad"},
      {slice, "slice stridedslice split splitv unpack"},
      {gather, "gather gatherelements gathernd"},
      {concat, "concat concatenation pack"},
      {merge, "where select selectv scatternd"},
      {weighted,
       "conv convd convolution convinteger convadd fusedconv depthwiseconvd gemm qgemm matmul exmatmul matmulinteger "
       "batchmatmul fullyconnected fcl innerproduct"},
      {transposed_convolution,
       "convtranspose convtransposerelu transposeconv transposedconvd deconvolution convolutiondtransposebias"},
      {batch_normalization, "batchnormalization batchnorm"},
      {rectifier, "relu elu batchnormalizationrelu leakyrelu prelu swish exswish hardswish exhardswish"},
      {clip, "clip"},
      {sigmoid, "sigmoid logistic hardsigmoid"},
      {softmax, "softmax exsoftmax"},
      {log_softmax, "logsoftmax"},
      {add, "add"},
      {subtract, "sub subtract"},
      {multiply, "mul multiply"},
      {divide, "div divide floordiv mod floormod"},
      {negate, "neg"},
      {square, "pow square"},
      {exponential, "exp"},
      {trigonometric, "sin cos"},
      {resize, "resize upsample resizebilinear resizenearestneighbor"},
      {pool, "pool averagepool averagepoold globalaveragepool avgpoold maxpool maxpoold reducemean mean"},
      {reduce_sum, "reducesum sum"},
      {reduce_max, "reducemax"},
      {arg_max, "argmax"},
      {top_k, "topk topkv"},
      {detection, "tflitedetectionpostprocess detectionoutput odoutputreformat efficientnmstrt"},
  });
  std::map<std::string_view, OperatorKind> kinds;
  for (const auto& [kind, names] : kNames) {
    for (const std::string_view name : split(names, ' ')) kinds[name] = kind;
  }
  return kinds;
}

}  // namespace

OperatorKind classify_operator(std::string_view type) {
  static const std::map<std::string_view, OperatorKind> kinds = index_operator_names();
  constexpr std::size_t kMaximumTypeLength = 64;
  const auto found = kinds.find(normalize_type(type.substr(0, kMaximumTypeLength)));
  return found == kinds.end() ? OperatorKind::unknown : found->second;
}

}  // namespace npuio
