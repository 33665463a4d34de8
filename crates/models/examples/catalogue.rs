//! Prints the catalogue that a table of LiteLLM's makes by itself, for `scripts/catalogue.py`.

use windlass_models::Catalogue;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let source = std::env::args().nth(1).ok_or("name the table")?;
    let empty = Catalogue::parse(format!("# date: {}\n", Catalogue::default().date()))?;
    print!("{}", empty.updated_from(&source).await?);
    Ok(())
}
