import EdgeAttn
import SwiftUI

/// The bundle that `edgeattn app` put into the project.
let modelFolder = Bundle.main.bundleURL.appendingPathComponent("model")

@main
struct EdgeAttnApp: App {
    var body: some Scene {
        WindowGroup {
            TabView {
                PhotoScreen().tabItem { Label("Photo", systemImage: "photo") }
                BenchmarkScreen().tabItem { Label("Benchmark", systemImage: "speedometer") }
            }
        }
    }
}
