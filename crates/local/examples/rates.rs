//! Prints the engine's speed and logits as JSON, for `scripts/engine_bench.py`: `rates MODEL TEXT`.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<String> = std::env::args().collect();
    let [_, model, text] = &arguments[..] else { return Err("usage: rates MODEL TEXT".into()) };
    println!("{}", windlass_local::Local::new(model).rates(text, 32)?);
    Ok(())
}
