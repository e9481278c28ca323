//! Loads settings for the other tests.

use std::path::PathBuf;

use crate::config::Settings;

/// Settings, and the folder that their config file was in.
#[derive(Debug)]
pub struct Loaded {
    pub settings: Settings,
    pub folder: PathBuf,
}

/// Loads with `file` as the config file. In an error, its folder shows as `/etc`.
pub fn load_in_folder(
    flags: &[&str],
    variables: &[(&str, &str)],
    file: &str,
) -> Result<Loaded, String> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("rollcall.toml");
    std::fs::write(&path, file).unwrap();

    let arguments = [&["serve", "--config", path.to_str().unwrap()], flags].concat();
    let matches = Settings::command("serve")
        .try_get_matches_from(arguments)
        .map_err(|error| error.to_string())?;
    let variable = |wanted: &str| {
        let (_, value) = variables.iter().find(|(name, _)| *name == wanted)?;
        Some(value.into())
    };

    let folder = folder.path().to_owned();
    match Settings::load(&matches, variable) {
        Ok(settings) => Ok(Loaded { settings, folder }),
        Err(error) => Err(error.to_string().replace(folder.to_str().unwrap(), "/etc")),
    }
}

/// The same, without the path of the file, so that the results of two calls can be compared.
pub fn load(flags: &[&str], variables: &[(&str, &str)], file: &str) -> Result<Settings, String> {
    let mut settings = load_in_folder(flags, variables, file)?.settings;
    settings.startup.operation.config = None;
    Ok(settings)
}

#[track_caller]
pub fn from_file(file: &str) -> Settings {
    load(&[], &[], file).unwrap()
}
