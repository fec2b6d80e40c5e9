import Combine
import EdgeAttn
import SwiftUI

/// The loaded model, the photo on screen, and what the last action had to say.
@MainActor
final class Workspace: ObservableObject {
    struct Shown {
        let id = UUID()
        let photo: Photo
        let image: CGImage
    }

    @Published private(set) var model: EdgeModel?
    @Published private(set) var shown: Shown?
    @Published private(set) var failure: String?
    @Published private var running = 0

    var busy: Bool { running > 0 }

    func perform(_ action: @MainActor () async throws -> Void) async {
        failure = nil
        running += 1
        defer { running -= 1 }
        do { try await action() } catch { failure = error.localizedDescription }
    }

    func load(units: ComputeUnits) async {
        // A view's task starts again each time that it appears.
        guard units != model?.units || model?.notes.isEmpty == false else { return }
        await perform {
            let loaded = try await EdgeModel.load(modelFolder, units: units)
            // Other units may have been chosen meanwhile.
            if !Task.isCancelled { model = loaded }
        }
    }

    func show(_ photo: Photo) async throws {
        shown = Shown(photo: photo, image: try await photo.cgImage())
    }
}
