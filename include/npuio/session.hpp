// Running a model, on any backend, through one interface.
#pragma once

#include <chrono>
#include <deque>
#include <exception>
#include <filesystem>
#include <functional>
#include <future>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "npuio/decode.hpp"
#include "npuio/error.hpp"
#include "npuio/image.hpp"
#include "npuio/model.hpp"
#include "npuio/value.hpp"

namespace npuio {

class InferenceSession;
class InferRequest;

/// A full queue stayed full for longer than the session's time-out, or a device did not answer.
class Timeout : public Error {
 public:
  using Error::Error;
};

/// A waiting request gave its queue slot to a newer one, as SessionOptions::drop_oldest allows.
class Dropped : public Error {
 public:
  using Error::Error;
};

/// Exactly what `run` takes or returns for one input or output.
struct NodeArg {
  std::string type;  ///< as ONNX Runtime spells it, such as "tensor(float)"
  TensorDesc desc;
};

struct SessionOptions {
  LoadOptions load;
  /// Runs this ONNX or TFLite model on the CPU behind the compiled model's interface. It models the I/O only.
  std::optional<std::filesystem::path> twin;
  /// False to take and return a compiled model's stored values, not float32.
  bool dequantize = true;
  /// True if inputs are normalized already, although the model has a normalization built in.
  bool normalized = false;
  /// Rank-4 inputs of a compiled model are given with their channels last.
  bool channels_last = false;
  /// One NPU subgraph of a split model, by its name or its index in Model::subgraphs.
  std::optional<std::string> subgraph;

  /// Requests that can run at once, each in a context of its own. 0 for the backend's default.
  int workers = 0;
  /// Requests that can run or wait. 0 for twice the workers.
  int queue_depth = 0;
  /// How long a call waits for a free slot in the queue; nothing for no limit.
  std::optional<std::chrono::milliseconds> timeout;
  /// A full queue drops its oldest waiting request instead of blocking.
  bool drop_oldest = false;

  /// The runtime's shared library, instead of the default search.
  std::optional<std::filesystem::path> library;
  /// RKNN and ONNX Runtime: libraries of custom operators.
  std::vector<std::filesystem::path> custom_op_libraries;
  /// RKNN: one worker for each entry, on the cores whose bits it has. 0 lets the driver choose.
  std::vector<std::uint32_t> core_masks;
  /// RKNN: a session whose weights this model uses. It is kept alive.
  const InferenceSession* share_weights = nullptr;
  /// RKNN: false to load the model anew for each worker.
  bool duplicate_contexts = true;
  /// NCAPI, and RKNN on an RK3399Pro with RK1808 sticks: the index of the device.
  int device = 0;
  /// VART: given to every runner of the graph.
  Attributes attrs;
  /// ONNX Runtime: as its own options of these names. 0 and nothing are its defaults. LiteRT takes the first.
  int intra_op_num_threads = 0;
  int inter_op_num_threads = 0;
  std::optional<int> graph_optimization_level;
  bool parallel_execution = false;
  std::map<std::string, std::string> config_entries;

  /// Receives each warning. They go to standard error if this is empty.
  std::function<void(const std::string&)> on_warning;

  /// A name from list_backends(), where a model has several backends. Empty for the model's default.
  std::string backend;
  /// RKNN and NCAPI: tensors go through the runtime's own converting calls, and not in their native layout. It is
  /// slower.
  bool vendor_conversion = false;
  /// RKNN toolkit2: false to keep the process's nice value, which the runtime otherwise sets to -19.
  bool raise_priority = true;
  /// TI's provider: its own options, such as artifacts_folder for an ONNX file.
  std::map<std::string, std::string> provider_options;
};

/// One of a request's buffers, in the device's layout. The memory stays valid while any copy of this lives.
struct Buffer {
  TensorDesc desc;
  /// The whole tensor, or one part for each batch item where the runtime allocates them apart.
  std::vector<std::span<std::byte>> parts;
  std::shared_ptr<const void> owner;
  bool is_read_only = false;  ///< an imported dma-buf that cannot be mapped for writing

  /// The number of batch items that data() can select.
  [[nodiscard]] std::int64_t batch() const;
  [[nodiscard]] std::span<std::byte> data(std::int64_t item) const;
  /// Describes what data() returns.
  [[nodiscard]] TensorDesc item_desc() const;
};

using Feed = std::vector<std::pair<std::string, Value>>;
using Names = std::vector<std::string>;

/// What an asynchronous request gave.
struct Result {
  std::vector<Value> outputs;  ///< empty if a decoder read them in place
  Placement placement;         ///< for a frame
  Found found;                 ///< if a decoder was given
};

/// `error` is null on success. Callbacks run on one thread of the session's, in the order of submission.
using Callback = std::function<void(Result result, const std::exception_ptr& error)>;

struct FrameRequest {
  Frame frame;
  std::optional<Rect> crop;
  std::optional<Decoder> decoder;
};

/// Seconds that one run spent in each stage.
struct StageTimes {
  double write = 0;
  double infer = 0;
  double read = 0;
};

/// Copies share one session. Any number of threads may call it at once.
class InferenceSession {
 public:
  explicit InferenceSession(const std::filesystem::path& path, const SessionOptions& options = {});
  explicit InferenceSession(std::span<const std::byte> model, const SessionOptions& options = {});

  [[nodiscard]] const std::vector<NodeArg>& get_inputs() const;
  [[nodiscard]] const std::vector<NodeArg>& get_outputs() const;
  [[nodiscard]] Names input_names() const;
  [[nodiscard]] Names output_names() const;
  /// Accepts aliases. Throws if there is no such tensor.
  [[nodiscard]] std::size_t input_index(std::string_view name) const;
  [[nodiscard]] std::size_t output_index(std::string_view name) const;
  /// The tensors as the device holds them, in the order of get_inputs() and get_outputs().
  [[nodiscard]] const Interface& native() const;
  [[nodiscard]] const Model& model() const;
  /// "onnxruntime", "litert", "rknn", "vart", "tidlrt", "tidl-onnxruntime", "ncapi" or "twin".
  [[nodiscard]] std::string_view backend() const;
  [[nodiscard]] int workers() const;

  /// Empty `names` asks for every output. The caller owns the results.
  std::vector<Value> run(const Names& names, const Feed& feed) const;  // NOLINT(modernize-use-nodiscard)
  /// Inputs are in order. An output whose `data` is set is filled in place; the others are allocated.
  void run(std::span<const Value> inputs, std::span<const std::size_t> output_indices, std::span<Value> outputs,
           StageTimes* times = nullptr) const;
  /// Cuts the inputs' first axis into the model's batches, spreads them over the workers, and joins the results.
  [[nodiscard]] std::vector<Value> run_batch(const Names& names, const Feed& feed) const;

  /// These have consumed their input when they return. They block while the queue is full.
  void run_async(const Names& names, const Feed& feed, Callback callback) const;
  [[nodiscard]] std::future<Result> run_async(const Names& names, const Feed& feed) const;
  /// Pre-processes straight into a free device buffer. The model must have one input.
  void submit(const FrameRequest& frame, const Preprocessor& preprocessor, Callback callback) const;
  [[nodiscard]] std::future<Result> submit(const FrameRequest& frame, const Preprocessor& preprocessor) const;

  /// From now on, this input is given, or this output returned, as memory of that descriptor.
  void set_host_desc(std::string_view name, const TensorDesc& desc) const;

  /// A request with buffers of its own, by default on the worker that has the fewest such requests.
  [[nodiscard]] InferRequest create_infer_request(std::optional<int> worker = std::nullopt) const;

  /// These five are the calls of one InferRequest that the session owns.
  [[nodiscard]] std::vector<Buffer> input_buffers() const;
  [[nodiscard]] std::vector<Buffer> output_buffers() const;
  void run_buffers() const;
  void select_shape_set(std::size_t index) const;
  void import_buffer(std::string_view name, int dma_buf, std::int64_t offset = 0) const;

  /// Finishes the requests in flight, and rejects new ones. The last copy's destructor calls it.
  void close() const;

  class State;
  [[nodiscard]] const std::shared_ptr<State>& state() const { return state_; }

 private:
  [[nodiscard]] InferRequest get_default_request() const;

  std::shared_ptr<State> state_;
};

/// One set of device buffers, for running with no copy. Copies share one request, and keep its session alive.
/// Requests run in parallel, each on its worker and on the caller's thread; they take no slot in the session's queue.
/// After the session's close(), every call throws, and existing buffers stay valid.
class InferRequest {
 public:
  /// Ordering access to the buffers' memory against run() is the caller's job.
  [[nodiscard]] std::vector<Buffer> input_buffers() const;
  [[nodiscard]] std::vector<Buffer> output_buffers() const;
  /// For a dynamic RKNN model: which of Model::shape_sets the buffers have. Get the buffers again afterwards.
  void select_shape_set(std::size_t index) const;
  /// Makes a dma-buf the memory of one input or output. The descriptor is duplicated. The 32 buffers that were
  /// replaced last stay mapped, so importing one of those again is cheap.
  void import_buffer(std::string_view name, int dma_buf, std::int64_t offset = 0) const;
  /// Syncs the input buffers, runs, and syncs the output buffers. It allocates nothing on an NPU backend.
  void run() const;
  /// The index of the worker that it runs on.
  [[nodiscard]] int worker() const;

  class State;

 private:
  friend class InferenceSession;
  InferRequest(std::shared_ptr<InferenceSession::State> session, std::shared_ptr<State> state);

  std::shared_ptr<InferenceSession::State> session_;
  std::shared_ptr<State> state_;
};

/// Keeps `depth` requests in flight, and returns their results in order. For one thread.
class Pipeline {
 public:
  Pipeline(InferenceSession session, int depth);

  /// Submits `feed`. Once `depth` earlier requests are in flight, it returns the oldest one's outputs.
  std::optional<std::vector<Value>> push(const Feed& feed);
  /// The oldest request's outputs, or nothing when none is left.
  std::optional<std::vector<Value>> pop();

 private:
  InferenceSession session_;
  std::size_t depth_;
  std::deque<std::future<Result>> pending_;
};

/// One stream through a stateful model: each run's state outputs become the next run's state inputs. For one thread.
class Stream {
 public:
  /// `state` maps an output's name to the input that it feeds.
  Stream(InferenceSession session, const std::map<std::string, std::string>& state);

  /// `feed` holds the other inputs. A state input in it replaces the stream's for this run.
  std::vector<Value> run(const Names& names, Feed feed);
  /// Returns the state to zeros.
  void reset();

 private:
  struct Link;
  InferenceSession session_;
  std::shared_ptr<std::vector<Link>> links_;
};

/// As VART defines them: what to multiply real values by to store them, and stored values by to get real ones.
float get_input_scale(const TensorDesc& desc);
float get_output_scale(const TensorDesc& desc);

struct BackendStatus {
  std::string name;
  std::string formats;
  bool available = false;
  std::string detail;  ///< the library that was found, or why none was
};

/// What this machine can run. Each library is loaded to find out.
std::vector<BackendStatus> list_backends();

/// Also searches for the libraries of Python packages, such as onnxruntime, under this site-packages directory.
void add_package_directory(const std::filesystem::path& directory);

}  // namespace npuio
