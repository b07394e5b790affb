//! Node's resolution, over the files that JavaScript may read.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use oxc_resolver::{FileMetadata, FileSystem, ModuleType, ResolveError, ResolverGeneric};

use crate::files::{Entry, FileError, FileView, Syntax, resolve_options};

pub struct Resolvers {
    for_import: ResolverGeneric<Files>,
    for_require: ResolverGeneric<Files>,
    files: Files,
}

pub enum Unresolved {
    /// As Node would fail, with its code for the error.
    Error { code: &'static str, message: String },
    /// As [`FileError::Unavailable`].
    Unavailable(String),
}

impl Resolvers {
    pub fn new(view: FileView) -> Self {
        let files = Files { view: Some(view), unavailable: Arc::default() };
        let for_import = ResolverGeneric::new_with_file_system(files.clone(), resolve_options(Syntax::Import));
        Self { for_require: for_import.clone_with_options(resolve_options(Syntax::Require)), for_import, files }
    }

    /// Gives the real path, and the format if the file's name or its package says it.
    pub fn resolve(
        &self,
        folder: &Path,
        specifier: &str,
        syntax: Syntax,
    ) -> Result<(PathBuf, Option<&'static str>), Unresolved> {
        let resolver = if syntax == Syntax::Import { &self.for_import } else { &self.for_require };
        let found = resolver.resolve(folder, specifier);
        if let Some(reason) = self.files.unavailable.lock().unwrap_or_else(PoisonError::into_inner).take() {
            // The resolver has noted the file as missing, and would not ask again.
            resolver.clear_cache();
            return Err(Unresolved::Unavailable(reason));
        }
        let found = found.map_err(|error| explain(&error, specifier, syntax))?;
        let format = found.module_type().map(|format| match format {
            ModuleType::Module => "module",
            ModuleType::CommonJs => "commonjs",
            ModuleType::Json => "json",
            ModuleType::Wasm => "wasm",
            ModuleType::Addon => "addon",
        });
        Ok((found.into_path_buf(), format))
    }
}

fn explain(error: &ResolveError, specifier: &str, syntax: Syntax) -> Unresolved {
    let code = match error {
        ResolveError::NotFound(_) if syntax == Syntax::Import => "ERR_MODULE_NOT_FOUND",
        ResolveError::NotFound(_) => "MODULE_NOT_FOUND",
        ResolveError::PackagePathNotExported { .. } => "ERR_PACKAGE_PATH_NOT_EXPORTED",
        ResolveError::PackageImportNotDefined(..) => "ERR_PACKAGE_IMPORT_NOT_DEFINED",
        _ => "ERR_INVALID_PACKAGE_CONFIG",
    };
    let message = match error {
        ResolveError::NotFound(_) if !specifier.starts_with(['.', '/', '#']) => {
            format!("Cannot find module '{specifier}'; install its package where the harness is")
        }
        ResolveError::Json(json) => {
            format!("{}:{}:{} is not valid JSON: {}", json.path.display(), json.line, json.column, json.message)
        }
        _ => error.to_string(),
    };
    Unresolved::Error { code, message }
}

#[derive(Clone, Default)]
struct Files {
    /// The resolver's trait demands a way to make one of these from nothing.
    view: Option<FileView>,
    /// The resolver takes any failure for a missing file, so the true reason is kept here.
    unavailable: Arc<Mutex<Option<String>>>,
}

impl Files {
    fn ask<T>(&self, question: impl FnOnce(&FileView) -> Result<T, FileError>) -> io::Result<T> {
        self.view.as_ref().ok_or(FileError::NotFound).and_then(question).map_err(|error| {
            if let FileError::Unavailable(reason) = error {
                self.unavailable.lock().unwrap_or_else(PoisonError::into_inner).get_or_insert(reason);
            }
            io::ErrorKind::NotFound.into()
        })
    }

    fn kind(&self, path: &Path, follows_link: bool) -> io::Result<FileMetadata> {
        let (_, entry) = self.ask(|view| view.find(path, follows_link))?;
        let (is_file, is_link) = (matches!(entry, Entry::File { .. }), matches!(entry, Entry::Link { .. }));
        Ok(FileMetadata::new(is_file, entry == Entry::Directory, is_link))
    }
}

impl FileSystem for Files {
    fn new() -> Self {
        Self::default()
    }

    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        Ok(self.ask(|view| view.read(path))?.to_vec())
    }

    fn read_to_string(&self, path: &Path) -> io::Result<String> {
        String::from_utf8(self.read(path)?).map_err(io::Error::other)
    }

    fn metadata(&self, path: &Path) -> io::Result<FileMetadata> {
        self.kind(path, true)
    }

    fn symlink_metadata(&self, path: &Path) -> io::Result<FileMetadata> {
        self.kind(path, false)
    }

    fn read_link(&self, path: &Path) -> Result<PathBuf, ResolveError> {
        match self.ask(|view| view.find(path, false))? {
            (_, Entry::Link { target }) => Ok(target),
            _ => Err(io::Error::from(io::ErrorKind::InvalidInput).into()),
        }
    }

    fn canonicalize(&self, path: &Path) -> io::Result<PathBuf> {
        Ok(self.ask(|view| view.find(path, true))?.0)
    }
}
