//! What the user sees of a run, and of the harness's own warnings.

mod age;
mod line;
mod render;
mod screen;
mod stderr;
mod surface;
mod table;

pub(crate) use self::age::{age, ago};
pub(crate) use self::line::{Line, TAB};
pub(crate) use self::render::*;
pub(crate) use self::screen::Screen;
pub(crate) use self::stderr::{Asking, divert_warnings, is_dumb, say, warn};
pub(crate) use self::surface::{Surface, Voice};
pub(crate) use self::table::print_table;
