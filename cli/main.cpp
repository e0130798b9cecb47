// The CLI: parses the arguments, calls one function of the library, and prints its result.
#include <fmt/format.h>

#include <CLI/CLI.hpp>

#include "app/model_flags.hpp"
#include "app/result_json.hpp"
#include "app/result_text.hpp"
#include "app/write_spec.hpp"
#include "npuio/npuio.hpp"
#include "tensor/text.hpp"
#include "terminal.hpp"

namespace npuio::cli {
namespace {

namespace fs = std::filesystem;

enum ExitStatus : std::uint8_t { kSuccess = 0, kFoundFaults = 1, kBadInput = 2 };

constexpr double kMaxBenchSeconds = 24 * 60 * 60;
constexpr const char* kModelGroup = "What the model does not say";

/// The values of every command's flags. Each command copies its own into its options.
struct Arguments {
  fs::path model;
  fs::path source;
  std::vector<fs::path> models;
  std::vector<fs::path> inputs;
  std::vector<fs::path> dumps;
  std::string dump_form;
  SessionOptions session;
  std::optional<std::int64_t> shape_set;
  app::ResultOptions results;
  fs::path pack_directory;
  std::optional<fs::path> drawing_path;
  double seconds = app::BenchOptions{}.seconds;
  bool writes_spec = false;
  bool json = false;
  TextStyle style = detect_output_style();
};

class CommandLine {
 public:
  CommandLine() {
    arguments_.session.on_warning = [this](const std::string& text) {
      progress_bar_.clear();
      print_diagnostic("warning", text);
    };
    app_.require_subcommand(0, 1);
    app_.set_version_flag(
        "--version", [] { return fmt::format("npuio {} ({})", version(), instruction_set()); },
        "Print the version and the instruction set in use");
    app_.footer(
        "MODEL is a model file, a TIDL directory, or a vendor's archive.\nExit status: 0 success, 1 a fault was found, "
        "2 bad "
        "input.\n\nExample:\n  npuio inspect model.rknn");
    add_inspect_command();
    add_data_commands();
    add_running_commands();
    add_checking_commands();
  }

  int operator()(int argc, char** argv) {
    try {
      app_.parse(argc, argv);
    } catch (const CLI::Success& request) {
      return app_.exit(request);
    } catch (const CLI::ParseError& error) {
      const auto parsed_commands = app_.get_subcommands();
      const bool is_unknown = parsed_commands.empty() && argc > 1 && argv[1][0] != '-';
      print_diagnostic(
          "error", fmt::format("{}; see `npuio {}--help`", is_unknown ? format_unknown_command(argv[1]) : error.what(),
                               parsed_commands.empty() ? "" : parsed_commands[0]->get_name() + " "));
      return kBadInput;
    }
    if (action_) return action_();
    std::fputs(app_.help().c_str(), stderr);
    return kBadInput;
  }

 private:
  [[nodiscard]] std::string format_unknown_command(std::string_view word) const {
    std::vector<std::string_view> names;
    for (const CLI::App* command : app_.get_subcommands({})) names.emplace_back(command->get_name());
    return fmt::format("'{}' is not a command{}", word, format_suggestion(word, names));
  }

  CLI::App* add_command(const std::string& name, const std::string& purpose, const std::string& example,
                        std::function<int()> action) {
    CLI::App* command = app_.add_subcommand(name, purpose)->footer("Example:\n  " + example);
    command->add_flag("--json", arguments_.json, "Print JSON");
    command->callback([this, run = std::move(action)] { action_ = run; });
    return command;
  }

  CLI::App* add_model_command(const std::string& name, const std::string& purpose, const std::string& example,
                              std::function<int()> action) {
    CLI::App* command = add_command(name, purpose, example, std::move(action));
    command->add_option("MODEL", arguments_.model, "The model")->required();
    return command;
  }

  void add_model_flags(CLI::App* command, ParameterScope scope) {
    for (const app::ModelFlag& flag : app::list_model_flags(scope)) {
      const auto apply = [this, flag](const std::string& value) {
        flag.apply(value, arguments_.session.load.overrides);
      };
      command->add_option_function<std::string>(flag.name, apply, flag.help)
          ->group(kModelGroup)
          ->type_name(flag.value_name);
    }
  }

  void add_meaning_options(CLI::App* command) {
    command->add_option("--spec", arguments_.session.load.spec, "A spec file, instead of MODEL.npuio.yaml")
        ->group(kModelGroup)
        ->type_name("FILE");
    add_model_flags(command, ParameterScope::model);
  }

  void add_decoding_options(CLI::App* command) {
    add_model_flags(command, ParameterScope::decoding);
    command->add_option("--top", arguments_.results.top_k, "How many classes a classifier reports")
        ->capture_default_str();
    command
        ->add_option("-o,--output", arguments_.results.output_directory,
                     "Save each output as a .npy file in this directory")
        ->type_name("DIR");
  }

  void add_device_options(CLI::App* command) {
    command->add_option("--subgraph", arguments_.session.subgraph, "One NPU subgraph of a split model")
        ->type_name("INDEX");
    command->add_flag("--normalized", arguments_.session.normalized,
                      "Arrays are normalized already, although the model has that built in");
    add_meaning_options(command);
  }

  void add_session_options(CLI::App* command) {
    command
        ->add_option("--twin", arguments_.session.twin, "Run this ONNX or TFLite source on the CPU instead of the NPU")
        ->type_name("SOURCE");
    command->add_option("--library", arguments_.session.library, "The runtime's shared library")->type_name("FILE");
    command->add_option("--backend", arguments_.session.backend, "One of the model's backends; see `npuio backends`")
        ->type_name("NAME");
    command->add_flag("--vendor-conversion", arguments_.session.vendor_conversion,
                      "Use the runtime's own converting calls, and not zero copy");
    command->add_option("--device", arguments_.session.device, "Which NCS device, or which NPU of an RK3399Pro")
        ->type_name("INDEX");
    command->add_option("--workers", arguments_.session.workers, "Requests that run at once");
    command->add_option("--custom-op", arguments_.session.custom_op_libraries, "A library of custom operators")
        ->allow_extra_args(false)
        ->type_name("FILE");
    add_device_options(command);
  }

  void add_form_option(CLI::App* command) {
    command
        ->add_option("--form", arguments_.dump_form,
                     "The dumps' layout, if their size is ambiguous: device, dense, float32 or source_order")
        ->type_name("FORM");
  }

  void add_inspect_command() {
    CLI::App* command = add_command("inspect", "Show a model's inputs and outputs", "npuio inspect model.rknn",
                                    [this] { return inspect_models(); });
    command->add_option("MODEL", arguments_.models, "One model or several")->required();
    command->add_flag("-v,--verbose", arguments_.style.verbose, "Also show every vendor field");
    command->add_flag("--write-spec", arguments_.writes_spec,
                      "Write a commented MODEL.npuio.yaml, unless there is one");
    add_meaning_options(command);
  }

  void add_data_commands() {
    CLI::App* pack = add_model_command("pack", "Turn images or .npy files into device bytes",
                                       "npuio pack model.rknn photo.png -o packed", [this] { return pack_inputs(); });
    pack->add_option("INPUT", arguments_.inputs, "One for each input, or a directory")->required();
    pack->add_option("-o,--output", arguments_.pack_directory, "The output directory")->required()->type_name("DIR");
    CLI::App* unpack =
        add_model_command("unpack", "Turn device buffers or dumps into results and .npy files",
                          "npuio unpack od-8220 tidl_out.bin -o arrays", [this] { return unpack_dumps(); });
    unpack->add_option("DUMP", arguments_.dumps, "One file for each output, or files of whole frames")->required();
    add_form_option(unpack);
    add_decoding_options(unpack);
    for (CLI::App* command : {pack, unpack}) {
      command->add_option("--shape-set", arguments_.shape_set, "Of a dynamic RKNN model")->type_name("INDEX");
      add_device_options(command);
    }
  }

  void add_running_commands() {
    CLI::App* run = add_model_command("run", "Pre-process, run and decode",
                                      "npuio run model.rknn photo.png --twin model.onnx --draw result.png",
                                      [this] { return run_model(); });
    run->add_option("INPUT", arguments_.inputs, "Images, .npy files or directories")->required();
    run->add_option("--draw", arguments_.drawing_path, "Save the annotated image; a directory for several")
        ->type_name("FILE");
    add_decoding_options(run);
    add_session_options(run);
    CLI::App* bench = add_model_command("bench", "Time each stage", "npuio bench model.rknn --seconds 10",
                                        [this] { return benchmark_model(); });
    bench->add_option("--seconds", arguments_.seconds, "How long to measure")
        ->capture_default_str()
        ->check(CLI::Range(0.0, kMaxBenchSeconds));
    bench->add_option("--shape-set", arguments_.shape_set, "Of a dynamic RKNN model")->type_name("INDEX");
    add_session_options(bench);
    CLI::App* selftest =
        add_model_command("selftest", "Check npuio on this board, and print a report for a bug tracker",
                          "npuio selftest model.rknn", [this] { return run_selftest(); });
    selftest->add_option("--seconds", arguments_.seconds, "How long to time the stages")
        ->capture_default_str()
        ->check(CLI::Range(0.0, kMaxBenchSeconds));
    add_session_options(selftest);
    add_command("backends", "List what this machine can run", "npuio backends", [this] {
      return print_result(list_backends());
    })->add_flag("-v,--verbose", arguments_.style.verbose, "Show how to install each runtime");
  }

  void add_checking_commands() {
    const auto load_model = [this] { return load(arguments_.model, arguments_.session.load); };
    CLI::App* diff_command =
        add_command("diff", "Show what compiling did to the inputs and outputs", "npuio diff model.onnx model.rknn",
                    [=, this] { return print_report(diff(load(arguments_.source), load_model())); });
    CLI::App* check_command =
        add_model_command("check", "Find faults that are detectable without the source model", "npuio check model.rknn",
                          [=, this] { return print_report(check(load_model())); });
    CLI::App* verify_command = add_command(
        "verify", "Compare a device's results with the source model's",
        "npuio verify model.onnx model.rknn photo.png --dump output0.bin", [this] {
          const std::vector<InputData> inputs(arguments_.inputs.begin(), arguments_.inputs.end());
          return print_report(
              verify(arguments_.source, arguments_.model, inputs,
                     {arguments_.session, {arguments_.dumps.begin(), arguments_.dumps.end()}, arguments_.dump_form}));
        });
    for (CLI::App* command : {diff_command, verify_command}) {
      command->add_option("SOURCE", arguments_.source, "The model that was compiled")->required();
      command->add_option("COMPILED", arguments_.model, "The compiled model")->required();
      command->add_flag("--write-spec", arguments_.writes_spec,
                        "Store the source's names in COMPILED.npuio.yaml, unless there is one");
    }
    verify_command->add_option("INPUT", arguments_.inputs, "An image or .npy file for each input")->required();
    verify_command->add_option("--dump", arguments_.dumps, "The outputs, dumped on a board")->type_name("FILE");
    add_form_option(verify_command);
    add_session_options(verify_command);
    add_meaning_options(diff_command);
    add_meaning_options(check_command);
  }

  app::ProgressCallback make_progress_callback() {
    return [this](std::int64_t done_count, std::int64_t total_count) { progress_bar_.show(done_count, total_count); };
  }

  int pack_inputs() {
    return print_result(app::pack_inputs({.model = arguments_.model,
                                          .inputs = arguments_.inputs,
                                          .output_directory = arguments_.pack_directory,
                                          .session = arguments_.session,
                                          .shape_set = arguments_.shape_set,
                                          .on_progress = make_progress_callback()}));
  }

  int unpack_dumps() {
    return print_result(app::unpack_dumps({.model = arguments_.model,
                                           .dumps = arguments_.dumps,
                                           .dump_form = arguments_.dump_form,
                                           .session = arguments_.session,
                                           .shape_set = arguments_.shape_set,
                                           .results = arguments_.results,
                                           .on_progress = make_progress_callback()}));
  }

  int run_model() {
    return print_result(app::run_model({.model = arguments_.model,
                                        .inputs = arguments_.inputs,
                                        .session = arguments_.session,
                                        .results = arguments_.results,
                                        .drawing_path = arguments_.drawing_path,
                                        .on_progress = make_progress_callback()}));
  }

  int benchmark_model() {
    return print_result(app::benchmark_model({.model = arguments_.model,
                                              .session = arguments_.session,
                                              .seconds = arguments_.seconds,
                                              .shape_set = arguments_.shape_set}));
  }

  int run_selftest() {
    const app::SelftestResult result =
        app::run_selftest({.model = arguments_.model, .session = arguments_.session, .seconds = arguments_.seconds});
    print_result(result);
    return result.has_passed() ? kSuccess : kFoundFaults;
  }

  template <class CommandResult>
  int print_result(const CommandResult& result) {
    progress_bar_.clear();
    print(arguments_.json ? app::dump(app::to_json_value(result)) + "\n" : app::format_text(result, arguments_.style));
    return kSuccess;
  }

  /// A model that cannot be read does not stop the others from being shown.
  int inspect_models() {
    int status = kSuccess;
    const bool is_list = arguments_.json && arguments_.models.size() > 1;
    const std::string opening = is_list ? "[\n" : "";
    const std::string separator = is_list ? ",\n" : "\n";
    bool is_first = true;
    for (const fs::path& path : arguments_.models) {
      try {
        const Model model = load(path, arguments_.session.load);
        if (arguments_.writes_spec) print_diagnostic("note", "wrote " + app::write_spec(model));
        print((is_first ? opening : separator) + (arguments_.json ? to_json(model) : to_text(model, arguments_.style)));
        is_first = false;
      } catch (const Error& error) {
        print_diagnostic("error", error.what());
        status = kBadInput;
      }
    }
    if (is_list) print(is_first ? "[]\n" : "\n]\n");
    if (arguments_.json && !is_list && status == kSuccess) print("\n");
    return status;
  }

  int print_report(const Report& report) {
    if (arguments_.writes_spec) {
      Model model = load(arguments_.model, arguments_.session.load);
      take_source_names(report, model);
      print_diagnostic("note", "wrote " + app::write_spec(model));
    }
    print(arguments_.json ? to_json(report) + "\n" : to_text(report, arguments_.style));
    return report.passed() ? kSuccess : kFoundFaults;
  }

  CLI::App app_{"npuio: the I/O layer for edge NPUs", "npuio"};
  Arguments arguments_;
  ProgressBar progress_bar_;
  std::function<int()> action_;
};

}  // namespace
}  // namespace npuio::cli

int main(int argc, char** argv) {
  namespace cli = npuio::cli;
  cli::handle_interrupts();
  try {
    return cli::CommandLine()(argc, argv);
  } catch (const std::bad_alloc&) {
    cli::print_diagnostic("error", "there is not enough memory for this; use a smaller input, or allow more");
  } catch (const std::exception& error) {
    cli::resume_interrupt();
    cli::print_diagnostic("error", error.what());
  }
  return cli::kBadInput;
}
