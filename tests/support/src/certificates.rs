use std::process::Command;

use tempfile::TempDir;

/// A private CA with a server certificate for 127.0.0.1 and a client certificate, by `openssl`.
pub struct Certificates(TempDir);

impl Certificates {
    /// Makes `ca`, `server` and `client`, each as `.crt` and `.key`.
    pub fn generate() -> Self {
        let folder = TempDir::new().unwrap();
        let leaf = "-CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE \
                    -addext subjectAltName=IP:127.0.0.1,DNS:localhost";
        for (name, signing) in [("ca", ""), ("server", leaf), ("client", leaf)] {
            let arguments = format!(
                "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 \
                 -subj /CN={name} -keyout {name}.key -out {name}.crt {signing}"
            );
            let mut openssl = Command::new("openssl");
            let output =
                openssl.args(arguments.split_whitespace()).current_dir(&folder).output().unwrap();
            assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        }
        Self(folder)
    }

    /// The path of a file such as `ca.crt`.
    pub fn path(&self, file: &str) -> String {
        self.0.path().join(file).display().to_string()
    }
}
