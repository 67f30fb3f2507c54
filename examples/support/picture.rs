//! Writes the examples' pictures.

use std::error::Error;
use std::fs::File;
use std::path::PathBuf;

/// Writes rows of red, green and blue, each from 0 to 1, to the path in the program's argument with
/// this number, or else under this name into the temporary folder.
pub(crate) fn write(
    argument: usize,
    name: &str,
    width: usize,
    colours: impl Iterator<Item = [f64; 3]>,
) -> Result<(), Box<dyn Error>> {
    let given = std::env::args_os().nth(argument).map(PathBuf::from);
    let path = given.unwrap_or_else(|| std::env::temp_dir().join(name));
    let bytes = Vec::from_iter(colours.flatten().map(|level| (255.0 * level) as u8));
    let encode = || {
        let height = bytes.len() / 3 / width;
        let mut encoder = png::Encoder::new(File::create(&path)?, width as u32, height as u32);
        encoder.set_color(png::ColorType::Rgb);
        let mut writer = encoder.write_header()?;
        writer.write_image_data(&bytes)?;
        writer.finish()
    };
    encode().map_err(|error| format!("{}: {error}", path.display()))?;
    println!("wrote {}", path.display());
    Ok(())
}
