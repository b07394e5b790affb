//! Reads an input as an HTTP request. Whatever a server would refuse is left out, so a handler never sees it.

/// In the order of the cases of `wasi:http`'s `method`, whose last case is for any other.
pub const METHODS: [&str; 9] = ["GET", "HEAD", "POST", "PUT", "DELETE", "CONNECT", "OPTIONS", "TRACE", "PATCH"];
pub const SAMPLE_REQUEST: &[u8] = b"POST /a?b=c HTTP/1.1\r\ncontent-type: application/json\r\n\r\n{\"d\": 1}";
/// These describe the connection, so a server keeps them to itself, or works them out.
const SERVERS_HEADERS: [&str; 8] =
    ["connection", "content-length", "host", "keep-alive", "proxy-connection", "te", "transfer-encoding", "upgrade"];

pub type Headers = Vec<(String, Vec<u8>)>;

#[derive(Clone, Default)]
pub struct Request {
    pub method: String,
    /// With the query.
    pub path: String,
    pub headers: Headers,
    pub body: Vec<u8>,
}

impl Request {
    pub fn read(input: &[u8]) -> Self {
        let mut lines = input.split_inclusive(|&byte| byte == b'\n');
        let mut words = lines.next().unwrap_or_default().split(|&byte| byte == b' ');
        // A `CONNECT` has no path, and a server does not hand it on.
        let method =
            Some(only(words.next().unwrap_or_default(), is_in_token)).filter(|it| !it.is_empty() && it != "CONNECT");
        let path = only(words.next().unwrap_or_default(), |byte| byte.is_ascii_graphic() && !b"\"#<>`".contains(&byte));
        let mut headers = Headers::new();
        for line in lines.by_ref().map(<[u8]>::trim_ascii).take_while(|line| !line.is_empty()) {
            let mut halves = line.splitn(2, |&byte| byte == b':');
            let name = only(halves.next().unwrap_or_default(), is_in_token).to_lowercase();
            let value: Vec<_> = halves.flatten().copied().filter(|&byte| is_in_value(byte)).collect();
            if !name.is_empty() && !SERVERS_HEADERS.contains(&name.as_str()) {
                headers.push((name, value.trim_ascii().to_vec()));
            }
        }
        let body: Vec<_> = lines.flatten().copied().collect();
        headers.extend((!body.is_empty()).then(|| ("content-length".to_owned(), body.len().to_string().into())));
        let path = format!("/{}", path.strip_prefix('/').unwrap_or(&path));
        Self { method: method.unwrap_or_else(|| "GET".to_owned()), path, headers, body }
    }

    /// The method and the path, each header, and the body.
    pub fn parts(&self) -> Vec<Vec<u8>> {
        let headers = self.headers.iter().map(|(name, value)| [name.as_bytes(), b": ", value].concat());
        let body = Some(self.body.clone()).filter(|body| !body.is_empty());
        [format!("{} {}", self.method, self.path).into()].into_iter().chain(headers).chain(body).collect()
    }
}

fn only(bytes: &[u8], is_kept: fn(u8) -> bool) -> String {
    bytes.iter().copied().filter(|&byte| is_kept(byte)).map(char::from).collect()
}

pub fn is_in_token(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"!#$%&'*+-.^_`|~".contains(&byte)
}

pub fn is_in_value(byte: u8) -> bool {
    byte == b'\t' || !byte.is_ascii_control()
}
