//! The `windlass-temporal` command.

fn main() -> std::process::ExitCode {
    windlass_temporal::main()
}
